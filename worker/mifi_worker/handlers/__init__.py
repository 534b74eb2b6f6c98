"""What a worker does for each kind of study. The rest of the worker knows none of them."""
