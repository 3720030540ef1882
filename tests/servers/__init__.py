"""Real servers on loopback, for tests and benchmarks. docs/testing.md says how to use them."""
