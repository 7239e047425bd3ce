import pytest

from whichfacts.data import DataSpec, load_corpus


@pytest.fixture
def write(tmp_path):
    """Writes text or bytes to a file of that name, and gives its path as text."""

    def written(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return str(path)

    return written


@pytest.fixture
def load(write):
    """The corpus of a file with that name and content."""
    return lambda name, content, **spec: load_corpus(DataSpec(write(name, content), **spec))
