"""A new format is a module and a line in the table."""

import sys
from types import SimpleNamespace

import pytest

from whichfacts.data import formats
from whichfacts.data.formats import FileFormat
from whichfacts.data.table import InputTable

EDGE = ("Ada", "knows", "Bo")


def words_as_table(source, wanted):
    rows = enumerate(map(str.split, source.text.splitlines()), 1)
    return InputTable(str(source.path), ["subject", "relation", "object"], rows)


def words_as_edges(sources, found):
    return ((*source.text.split(), "") for source in sources)


def sentences_as_edges(tables, found):
    return ((*values[0].split(), "") for table in tables for _, values in table.rows)


@pytest.mark.parametrize(
    ("kind", "read", "name", "content"),
    [
        ("table", words_as_table, "g.new", "Ada knows Bo"),
        ("graph", words_as_edges, "g.new", "Ada knows Bo"),
        ("layout", sentences_as_edges, "g.jsonl", '{"said": "Ada knows Bo"}'),
    ],
)
def test_one_line_adds_a_format(load, monkeypatch, kind, read, name, content):
    module = SimpleNamespace(read=read, fits=lambda table: table.columns == ["said"], __spec__=None)
    monkeypatch.setitem(sys.modules, "whichfacts.data.formats.new", module)
    monkeypatch.setattr(formats, "FORMATS", [FileFormat("new", kind, (".new",)), *formats.FORMATS])
    (fact,) = load(name, content).problems[0].facts
    assert (fact.subject, fact.relation, fact.object) == EDGE
