"""The text chunks that an index's facts were extracted from."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from whichfacts.core.cells import phrase, text
from whichfacts.core.errors import InputError
from whichfacts.core.facts import Fact, Problem
from whichfacts.core.passages import TEXT
from whichfacts.data.graphs.edges import Findings
from whichfacts.data.tables import read_table

_STORE = re.compile(r"text_(?:chunks|units)\.(?:json|parquet|csv)(?:\.gz)?$")


def read_chunks(graph: Path, found: Findings, encoding: str | None) -> None:
    """Add to `found` the chunks that lie beside a graph, unless it holds its own."""
    folder = graph if graph.is_dir() else graph.parent
    for file in [] if found.chunks else sorted(folder.iterdir()):
        if _STORE.search(file.name):
            table = read_table(file, encoding=encoding, bad=found.bad)
            id_, words = table.require("id", ["id"]), table.require("text", TEXT)
            found.chunks |= {phrase(row[id_]): text(row[words]) for _, row in table.rows}
    if not found.chunks:
        raise InputError(
            f"{graph} has no text chunks. Put LightRAG's kv_store_text_chunks.json or GraphRAG's "
            "text_units.parquet beside it, or leave out --chunks."
        )
    if not any(id_ in found.chunks for ids in (found.sources or {}).values() for id_ in ids):
        raise InputError(
            f"No fact of {graph} names one of its {len(found.chunks):,} text chunks in a source_id "
            "or text_unit_ids. Give the files of one index, or leave out --chunks."
        )


def with_chunks(problem: Problem, found: Findings, most: int) -> Problem:
    """`problem` with the `most` chunks that its facts owe most to, in that order.

    A fact has one vote, which it shares among its chunks: the description of a common entity
    comes from dozens, and says little about any of them.
    """
    votes = defaultdict[str, float](float)
    for fact in problem.facts:
        edge = fact.subject, fact.relation, fact.object, fact.description
        ids = (found.sources or {}).get(edge, ())
        texts = dict.fromkeys(found.chunks[id_] for id_ in ids if found.chunks.get(id_))
        for words in texts:
            votes[words] += 1 / len(texts)
    best = sorted(votes, key=lambda words: -round(votes[words], 9))[:most]
    return replace(problem, facts=(*problem.facts, *map(Fact.passage, best)))
