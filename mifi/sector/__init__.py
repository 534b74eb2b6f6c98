"""The sector conflict resolution task. Importing this package loads no simulator."""
