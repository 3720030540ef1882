"""Lists and checks the audit log. Each entry is written by the commit that it tells of."""
