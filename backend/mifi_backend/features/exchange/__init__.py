"""Studies on their way in, from logs or archives, and on their way out."""
