"""Problems and graphs, from the files that people already have."""
