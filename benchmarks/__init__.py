"""Measurements too long or too dependent on the machine for the tests. See docs/figures.md."""
