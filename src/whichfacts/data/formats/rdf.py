"""RDF and OWL, put into words: labels instead of IRIs, and restrictions as plain facts."""

import logging
import re
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import unquote

import rdflib
from rdflib import OWL, RDF, RDFS, SKOS, BNode, Literal
from rdflib.exceptions import ParserError
from rdflib.plugins.parsers.ntriples import NTGraphSink, W3CNTriplesParser

from whichfacts.core.errors import InputError
from whichfacts.core.files import Source, suffix
from whichfacts.core.items import IS_A, MAX_DEPTH, RELATED, phrase
from whichfacts.data.graphs.edges import Edge, GraphNotes, distinct_names

_SYNTAXES = {".nt": "nt", ".rdf": "xml", ".owl": "xml"}
_LABELS = ("prefLabel", "label", "name", "title")
_ALIASES = ("altLabel", "hiddenLabel", "alternateName", "hasExactSynonym")
_PHRASES = {
    RDF.type: IS_A,
    RDFS.subClassOf: "is a kind of",
    RDFS.subPropertyOf: "is a special case of",
    OWL.equivalentClass: "is equivalent to",
    OWL.disjointWith: "is never a",
    SKOS.broader: "is narrower than",
    SKOS.narrower: "is broader than",
}
_FILLERS = {
    OWL.someValuesFrom: "",
    OWL.hasValue: "",
    OWL.onClass: "",
    OWL.onDataRange: "",
    OWL.allValuesFrom: " only",
}
_SCHEMAS = (str(OWL), str(RDFS), str(RDF))
_COUNTS = {"min": " at least", "max": " at most"}
_OPAQUE = re.compile(r"(?=[a-f]*\d)[0-9a-f]{8}[-_][0-9a-f]{4}|[0-9a-f]{16}|\d{5}|^[QP]?\d+$")
_TURTLE = re.compile(r"(?m)^@prefix ")
_CAMEL_CASE = re.compile(r"(?<=[a-z]{2})(?=[A-Z0-9])|(?<=[A-Z0-9])(?=[A-Z][a-z]{2})")

_Statement = tuple[str, str, bool]
"""A relation, an object, and whether that is a literal. One without a name is empty."""


def read(files: Sequence[Source], found: GraphNotes) -> Iterator[Edge]:
    """The facts of RDF files, read together so that one can label the terms of another."""
    logging.getLogger("rdflib.term").setLevel(logging.ERROR)  # an odd date is still good text
    graph = rdflib.Graph()
    for file in files:
        # An .owl file may hold either syntax.
        is_turtle = _TURTLE.search(file.text[:10_000])
        syntax = "turtle" if is_turtle else _SYNTAXES.get(suffix(file.path), "turtle")
        with file.parsed_as("valid RDF", "Correct that place."):
            if syntax == "nt":
                _parse_lines(file, graph, found)
            else:
                graph.parse(data=file.text, format=syntax, publicID="file:///")
    source = ", ".join(str(file.path) for file in files)
    try:
        yield from _Reader(graph, found).edges(source)
    except RecursionError:
        raise InputError(f"{source}: blank nodes are nested too deeply. Label them.") from None


def _parse_lines(file: Source, graph: rdflib.Graph, found: GraphNotes) -> None:
    """In N-Triples each line stands alone, so a bad one can be named and left out."""
    parser = W3CNTriplesParser(NTGraphSink(graph))
    for number, line in enumerate(file.text.split("\n"), 1):
        parser.line = line
        try:
            parser.parseline()
        except (ParserError, ValueError):
            fault = f"not valid RDF: {line[:200]}. Correct that line."
            found.bad.add(f"{file.path}, line {number}: {fault}")


class _Reader:
    """Names the terms of a graph, and turns its statements into edges."""

    def __init__(self, graph: rdflib.Graph, found: GraphNotes) -> None:
        self.graph, self.found = graph, found
        self.naming: set[tuple[Any, Any]] = set()
        labels = self._labels()
        # Ontologies that write their labels as identifiers mean them as words.
        identifiers = [own for own in labels.values() if " " not in own and _CAMEL_CASE.search(own)]
        self.spell = _spelled if len(identifiers) > len(labels) / 2 else str
        self.by_local = {_local(term): label for term, label in labels.items()}
        entities = {*graph.subjects(), *graph.objects()} - {*graph.predicates()}
        wanted = ((t, self.spell(labels[t])) for t in entities if t in labels)
        self.names = distinct_names(_numbered(wanted), found)
        self.labels = labels
        opaque = (term for term in self.names if _OPAQUE.search(_local(term)))
        found.labels |= {_local(t): self.names[t] for t in opaque if not _local(t).isdigit()}
        self.unfoldings = MAX_DEPTH * len(graph)  # shared blank nodes can multiply without end

    def edges(self, source: str) -> Iterator[Edge]:
        """Every statement that can be put into words; the others are counted."""
        nameless = 0
        headers = set(self.graph.subjects(RDF.type, OWL.Ontology))
        for term in set(self.graph.subjects()) - headers:
            is_blank = isinstance(term, BNode) and term not in self.labels
            if is_blank and (None, None, term) in self.graph:
                continue  # it is spelled out where it is used
            subject = self._name(term)
            for relation, object_, literal in self._about(term, ()):
                if not (subject and relation and object_):
                    nameless += 1
                elif literal:
                    yield self.found.attribute(subject, relation, object_)
                else:
                    yield subject, relation, object_, ""
        if nameless:
            self.found.notes.append(
                f"{source}: statements left out: {nameless}, each with a term that has an opaque "
                "IRI and no label. To keep them, put the files that label those terms "
                "(the imported ontologies) in one folder with it, and give that folder."
            )

    def _labels(self) -> dict[Any, str]:
        best: dict[Any, tuple[int, int, str, Any]] = {}
        for term, predicate, value in self.graph:
            if isinstance(value, Literal) and _local(predicate) in _LABELS and phrase(str(value)):
                rank = _LABELS.index(_local(predicate))
                option = (_language_rank(value), rank, phrase(str(value)), predicate)
                best[term] = min(best.get(term, option), option)
        self.naming = {(term, option[3]) for term, option in best.items()}
        return {term: option[2] for term, option in best.items()}

    def _name(self, term: Any) -> str:
        """What to call `term`; empty if the files give it nothing readable."""
        if isinstance(term, Literal):
            return phrase(str(term))
        if term in self.labels:
            return self.names.get(term) or self.spell(self.labels[term])
        if isinstance(term, BNode):
            return ""
        local = _local(term)
        if _OPAQUE.search(local) and self.labels:
            return self.by_local.get(local, "")  # Wikidata labels wd:P31, and uses wdt:P31
        return self.spell(local.replace("_", " "))

    def _relation(self, predicate: Any, value: Any) -> str:
        if predicate in _PHRASES:
            return _PHRASES[predicate]
        if name := self._name(predicate):
            return name if " " in name and self.spell is str else _spelled(name).lower()
        if not isinstance(value, Literal):
            return RELATED
        return "" if str(value).startswith("http") else "is described as"

    def _about(self, term: Any, path: tuple[Any, ...]) -> Iterator[_Statement]:
        """What the statements about `term` say, apart from its names."""
        for predicate in set(self.graph.predicates(term)):
            values: list[Any] = list(self.graph.objects(term, predicate))
            is_label = (term, predicate) in self.naming or predicate == RDFS.label
            if is_label or _local(predicate) in _ALIASES:
                self.found.aliases += [(str(value), self._name(term)) for value in values]
                continue
            best = min(map(_language_rank, values))
            for value in values:
                schema = predicate == RDF.type and str(value).startswith(_SCHEMAS)
                if not schema and (_language_rank(value) < 2 or best == 2):
                    yield from self._unfolded(
                        self._relation(predicate, value), value, (*path, term)
                    )

    def _unfolded(self, relation: str, value: Any, path: tuple[Any, ...]) -> Iterator[_Statement]:
        """What one object says, unfolding it if it is a blank node."""
        if not isinstance(value, BNode) or value in self.labels:
            yield relation, self._name(value), isinstance(value, Literal)
            return
        self.unfoldings -= 1
        if len(path) > MAX_DEPTH or self.unfoldings < 0:
            raise RecursionError
        if value in path:
            yield relation, "", False
            return
        path, parts = (*path, value), dict[Any, Any](self.graph.predicate_objects(value))
        if OWL.onProperty in parts:
            yield from self._restriction(parts, path)
        elif OWL.intersectionOf in parts or RDF.first in parts:
            if relation == _PHRASES[OWL.equivalentClass]:
                relation = _PHRASES[RDFS.subClassOf]  # it equals the whole, not each part
            for member in self._members(parts.get(OWL.intersectionOf, value)):
                yield from self._unfolded(relation, member, path)
        elif choice := parts.get(OWL.unionOf, parts.get(OWL.oneOf)):
            names = [self._name(member) for member in self._members(choice)]
            yield relation, " or ".join(names) if all(names) else "", True
        else:
            for inner, object_, literal in self._about(value, path[:-1]):
                yield relation and inner and f"{relation} {inner}", object_, literal

    def _restriction(self, parts: dict[Any, Any], path: tuple[Any, ...]) -> Iterator[_Statement]:
        filler = next((key for key in _FILLERS if key in parts), None)
        relation = self._relation(parts[OWL.onProperty], None)
        count = next((key for key in parts if key.lower().endswith("cardinality")), None)
        if count:
            relation += _COUNTS.get(_local(count)[:3], " exactly")
        if filler:
            amount = f" {parts[count]}" if count else _FILLERS[filler]
            yield from self._unfolded(relation + amount, parts[filler], path)
        else:
            yield relation, str(parts[count]) if count else "", True

    def _members(self, head: Any) -> list[Any]:
        try:
            return list(self.graph.items(head))
        except ValueError:  # a list that runs in a circle names nothing
            return [BNode()]


def _numbered(wanted: Iterator[tuple[Any, str]]) -> Iterator[tuple[Any, str, str]]:
    """Tell namesakes apart by number, since their IRIs may be opaque."""
    seen: dict[str, int] = {}
    for term, name in sorted(wanted, key=lambda entry: str(entry[0])):
        seen[name] = seen.get(name, 0) + 1
        yield term, name, str(seen[name])


def _local(term: Any) -> str:
    return unquote(re.split(r"[#/:]", str(term).rstrip("/#"))[-1])


def _spelled(identifier: str) -> str:
    """`ZincAirBattery` as `Zinc Air Battery`, leaving formulas such as `LiFePO4` whole."""
    return _CAMEL_CASE.sub(" ", identifier)


def _language_rank(value: Any) -> int:
    """0 for English, 1 for no language, 2 for any other."""
    language = getattr(value, "language", None)
    if not language:
        return 1
    return 0 if language.lower().split("-")[0] == "en" else 2
