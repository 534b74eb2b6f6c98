"""A study that was read from logs. It shares the curriculum's analysis."""
