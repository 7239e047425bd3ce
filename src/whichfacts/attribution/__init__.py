"""Which facts an answer depends on, found by withholding them."""
