"""The jobs of a hierarchy study."""
