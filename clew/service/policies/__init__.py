"""Policies: setting them, what they find, and what they hide of the past."""
