"""What the tasks share that run other people's environments, one object for each row."""
