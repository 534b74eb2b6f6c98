"""The worker, its child process, and the books of a job. It knows no kind of study."""
