"""Problems and graphs, from the files that people already have."""

from whichfacts.data.loading import load_corpus
from whichfacts.data.outputs import Output, read_outputs
from whichfacts.data.spec import DEFAULT_DATA, DataSpec

__all__ = ["DEFAULT_DATA", "DataSpec", "Output", "load_corpus", "read_outputs"]
