"""Users' own traffic, as BlueSky scenario files."""
