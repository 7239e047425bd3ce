"""A row's own context: its passages and sections, and the messages that production sent."""
