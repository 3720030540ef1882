"""Measures Clew beside a tuned Splink. `make benchmark` runs it all."""
