"""Each kind of study, as an object that the rest of the backend asks."""
