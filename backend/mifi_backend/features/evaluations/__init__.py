"""Evaluating a model that was trained elsewhere."""
