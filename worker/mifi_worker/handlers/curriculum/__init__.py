"""The jobs of a curriculum study."""
