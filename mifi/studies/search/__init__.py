"""A search for hyperparameters: its spec, the values that it tries, and its results."""
