"""One episode of a policy, flown again on request and kept as a file."""
