"""The language models that can be named, and the sentence encoders."""
