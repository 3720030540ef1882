"""The two logs, and the resolver that turns one into the other."""
