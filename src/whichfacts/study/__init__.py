"""A study: many conditions on many models, in one folder that can be resumed and extended."""
