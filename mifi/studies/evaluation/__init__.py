"""The evaluation of a model that was trained elsewhere."""
