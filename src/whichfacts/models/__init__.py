"""The models under study: the registry, serving, the journal, and what a reply means."""
