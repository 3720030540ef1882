"""Ways in: files, inferred mappings and loads."""
