"""One large graph: reading it, and extracting what is near a question."""
