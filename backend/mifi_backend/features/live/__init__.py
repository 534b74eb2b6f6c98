"""Server-sent events, and the answers that the pages they wake can share."""
