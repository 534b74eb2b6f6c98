"""A worker claims jobs and keeps their books. A child process of its own does the computing."""
