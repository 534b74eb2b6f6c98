"""Studies and their runs: steering them, and their results."""
