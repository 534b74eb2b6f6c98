"""Scenario sets: adding, listing and removing them."""
