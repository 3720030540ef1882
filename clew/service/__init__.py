"""The parts wired together as one hub."""
