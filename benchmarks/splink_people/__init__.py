"""Splink, tuned by hand for the people that `write_example` generates."""
