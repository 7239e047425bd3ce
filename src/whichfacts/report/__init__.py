"""Results as a page, as files for a paper, and as a summary in the terminal."""
