"""The read side of the store, for the API, the pages and the command line alike."""
