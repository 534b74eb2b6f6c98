"""The airspace task: many aircraft, each to its own goal, past restricted areas and each other."""
