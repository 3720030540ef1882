"""Clew turns what many systems say about a thing into one trusted entity."""
