"""Backups, restores, and changing the master key."""
