"""The workers, and what each is doing."""
