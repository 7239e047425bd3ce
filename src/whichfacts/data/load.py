"""From a `DataSpec` to a `Corpus`."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import partial
from pathlib import Path
from typing import ClassVar

from whichfacts.core.domain import BUILT_IN, Corpus, Domain, domain_of, in_domain, load_domain
from whichfacts.core.errors import InputError, one_of, some, whole_number
from whichfacts.core.facts import Problem
from whichfacts.core.files import suffix, user_path
from whichfacts.core.items import TRIPLES, name_key, parse_triples, text, with_facts
from whichfacts.core.options import option, repeatable, switch
from whichfacts.data import hub
from whichfacts.data.contexts import Contexts
from whichfacts.data.fields import CONTEXT, EDGE, NAMES, REQUEST, Fields, stated_fields
from whichfacts.data.formats import FORMATS, edge_lists, read_table
from whichfacts.data.graphs.edges import NODES, GraphNotes
from whichfacts.data.graphs.extraction import Extractor, KnowledgeGraph
from whichfacts.data.graphs.read import (
    graph_of,
    is_graph_path,
    layout_of,
    read_chunks,
    read_graph,
    with_chunks,
)
from whichfacts.data.problems import (
    absent_fields,
    field_columns,
    from_fields,
    identified,
    row_reader,
    with_contexts,
    written_domain,
)
from whichfacts.data.spans import by_trace
from whichfacts.data.table import BadRows, InputRow, InputTable, Row

DEFAULT_DATA = "matter2mech/battery-science-problems"
DEFAULT_HOPS = 2
DEFAULT_MAX_FACTS = 32
DEFAULT_EXTRACT = "paths"
DEMO = Path(__file__).with_name("demo.csv")

_NO_CONTEXT = (
    "For a list of questions, add --graph FILE. If each column is a fact, draft a domain file with "
    "`whichfacts domain --data FILE`, and pass it as --domain."
)


@dataclass(frozen=True)
class DataSpec:
    """The data parameters that every task and command shares."""

    HEADING: ClassVar = "data"

    data: str = option(
        "SRC", f"a file, a hub dataset id, or demo (default: {DEFAULT_DATA})", DEFAULT_DATA
    )
    graph: str | None = option("FILE", "one large graph; --data then holds the questions")
    domain: str | None = option(
        "FILE", "a domain file, battery or general (default: chosen from the data)"
    )
    hops: int | None = option(
        "N", f"how far a question's neighbourhood reaches (default: {DEFAULT_HOPS})"
    )
    max_facts: int | None = option(
        "N", f"the most facts in a neighbourhood (default: {DEFAULT_MAX_FACTS})"
    )
    split: str | None = option("NAME", "the split of a hub dataset, or the sheet of a workbook")
    revision: str | None = option("REV", "the branch, tag or commit of a hub dataset")
    encoding: str | None = option(
        "NAME", "that of the text files, such as cp1250 (default: told from each file)"
    )
    extract: str | None = option(
        "SELECTOR", f"what chooses a neighbourhood's facts (default: {DEFAULT_EXTRACT})"
    )
    chunks: int | None = option(
        "N", "add up to N of the index's text chunks that those facts came from"
    )
    skip_bad_rows: bool = switch("leave out the rows that cannot be read, and name them")
    subset: str | None = option("NAME", "the configuration of a hub dataset that has several")
    field: Sequence[str] | Mapping[str, str] = repeatable(
        "NAME=PATH", "where question, answers, passages... are, as question=inputs.query"
    )

    def __post_init__(self) -> None:
        # Inspect reads `-T` values as YAML: `split=2024` is a number, and `data=a,b.csv` a list.
        for name in (own.name for own in fields(DataSpec)):
            value = getattr(self, name)
            if value is None:
                continue
            if name == "field":
                written = (f"{own}={path}" for own, path in stated_fields(value).items())
                object.__setattr__(self, name, tuple(written))
            elif name == "skip_bad_rows":
                object.__setattr__(self, name, one_of(name, value, ("true", "false")) == "true")
            elif name in ("hops", "max_facts", "chunks"):
                object.__setattr__(self, name, whole_number(name, value))
            else:
                parts = value if isinstance(value, list) else [value]
                object.__setattr__(self, name, ",".join(map(str, parts)))
        try:
            "text".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise InputError(
                f"Unknown encoding {self.encoding!r}. Give a name that Python knows, such as "
                "utf-8, cp1252, cp1250, gbk or shift_jis."
            ) from None


@dataclass(frozen=True, eq=False)
class LoadedCorpus(Corpus):
    """A corpus, with the row that each problem was read from, by its id."""

    rows: Mapping[str, InputRow] = field(default_factory=dict)


@dataclass(frozen=True)
class Output:
    """A text and the problem that it answers.

    Attributes:
        problem: Its id may be shared with other outputs, and its question may be empty.
        reference: The text to measure semantic distance to; empty if there is none.
        line: Where it stands in its file.
    """

    problem: Problem
    text: str
    reference: str
    line: int


def load_corpus(spec: DataSpec) -> LoadedCorpus:
    """The problems that `spec` names, in whichever of the three shapes the data has."""
    domain = load_domain(spec.domain or "general", spec.encoding)
    found = GraphNotes(sources={} if spec.chunks else None, bad=BadRows(spec.skip_bad_rows))
    found.renamed = {path: name for name, path in stated_fields(spec.field).items() if name in EDGE}
    if spec.graph and spec.data != DEFAULT_DATA:
        corpus = _from_questions(spec, user_path(spec.graph), domain, found)
    elif spec.graph or is_graph(spec.data):
        path = user_path(spec.graph or spec.data)
        graph = read_graph(path, spec.encoding, found)
        corpus = _from_graph_alone(spec, graph, {"source": str(path)}, domain)
    else:
        corpus = _from_table(spec, *open_table(spec, domain, found.bad), domain, found)
    problems = tuple(in_domain(problem, corpus.domain) for problem in corpus.problems)
    return replace(corpus, problems=problems, notes=(*found.bad.notes, *corpus.notes))


def read_outputs(
    path: str | Path, domain: str | None = None, encoding: str | None = None, field: object = ()
) -> tuple[list[Output], Domain, list[str]]:
    """The rows of a file with a `text`, the domain to score them in, and notes."""
    stated = stated_fields(field)
    expected = [*TRIPLES, *NAMES["text"], *_outermost(stated)]
    table = read_table(user_path(path), expected, encoding=encoding)
    named = load_domain(domain or "general", encoding)
    own = Fields(table, table.rows, stated)
    for name in ("triples", "text", "reference"):
        own.find(name)
    own.require("text")
    own.find_question(named)
    own.find_answers(named)
    if not own.has("reference", "answers"):
        own.require("triples", "Or give a reference to compare the text with.")
    read = row_reader(own, question_needed=False)

    def output(row: InputRow) -> Output:
        problem = with_facts(
            read(row), parse_triples(row["triples"]) if own.paths["triples"] else ()
        )
        return Output(problem, text(row["text"]), text(row["reference"]), row.number)

    outputs = [output for _, output in table.each(own.rows(), output)]
    if not outputs:
        raise table.empty("output")
    facts = (fact for output in outputs for fact in output.problem.facts)
    chosen = named if domain else domain_of(facts)
    outputs = [replace(o, problem=in_domain(o.problem, chosen)) for o in outputs]
    return outputs, chosen, [own.note, *table.notes]


def open_table(spec: DataSpec, domain: Domain, bad: BadRows) -> tuple[InputTable, dict[str, str]]:
    """The table that `spec.data` names, and its origin."""
    table, origin = _opened(spec, domain, bad)
    return by_trace(replace(table, bad=bad), with_root="root" in str(spec.field)), origin


def is_graph(source: str) -> bool:
    """Whether `source` is a path whose name says that it holds a graph."""
    return _is_file(source) and is_graph_path(user_path(source))


def holds_facts(table: InputTable) -> bool:
    """Whether `table` has triples or edges, and so needs no domain file to be read."""
    return table.has(TRIPLES) or layout_of(table) is not None


def _opened(spec: DataSpec, domain: Domain, bad: BadRows) -> tuple[InputTable, dict[str, str]]:
    if spec.data != "demo" and not _is_file(spec.data):
        return hub.read_hub(spec.data, spec.split, spec.revision, spec.subset)
    if spec.revision:
        raise InputError(f"{spec.data} is not a hub dataset. Leave out `revision`.")
    if spec.data == "demo":
        return read_table(DEMO, split=spec.split), {"source": "demo", "authorship": "model-written"}
    path = user_path(spec.data)
    if path.is_dir():
        only = None if spec.split or spec.subset else hub.only_table(path)
        if only is None:
            return hub.read_folder(path, spec.split, spec.encoding, spec.subset)
        path = only
    if spec.subset:
        raise InputError(f"{spec.data} is not a hub dataset. Leave out `subset`.")
    domains = [domain] if spec.domain else [domain, load_domain("battery")]
    expected = [*TRIPLES, "passages", "messages", *edge_lists.HEADERS, "nodes"]
    expected += [name for own in domains for name in _columns(own)]
    stated = _outermost(stated_fields(spec.field))
    expected += stated
    unnamed: Sequence[Sequence[str]] = [edge_lists.UNNAMED]
    if spec.graph:
        questions = domain.question_columns[:1]
        plain = suffix(path) == ".txt"
        unnamed = [questions, (*questions, *domain.answer_columns[:1])] if plain else []
    read = partial(read_table, path, expected, encoding=spec.encoding, bad=bad)
    table = read(unnamed=unnamed, split=spec.split)
    if not table.named and not spec.graph:
        table, head = table.peek(edge_lists.SAMPLE_ROWS)
        asks = {*map(name_key, [*domain.question_columns, *stated])} & {*map(name_key, head[0][1])}
        if asks or edge_lists.may_be_header(head):  # three fields of the user's own, and no triples
            table = read()
    return table, {"source": str(path)} | ({"split": spec.split} if spec.split else {})


def _outermost(stated: Mapping[str, str]) -> list[str]:
    """The columns that `--field` may mean, by which one record is told from a wrapper."""
    return [name for path in stated.values() for name in (path, re.split(r"[.\[]", path)[0])]


def _is_file(source: str) -> bool:
    """Whether `source` is a path, be it a mistyped one, and so must not be sent to the hub."""
    if source == "demo":
        return False
    if "://" in source:
        raise InputError(f"{source} is a URL. Download the file, or give a hub id (owner/name).")
    path = user_path(source)
    known = any(format_.names(path) for format_ in FORMATS)
    return known or path.exists() or not re.fullmatch(r"\w[\w.-]*/[\w.-]+", source)


def _columns(domain: Domain) -> list[str]:
    fields = [name for relation in domain.relations for name in relation.columns]
    return [*domain.id_columns, *domain.question_columns, *domain.answer_columns, *fields]


def _from_table(
    spec: DataSpec, table: InputTable, origin: dict[str, str], domain: Domain, found: GraphNotes
) -> LoadedCorpus:
    table, head = table.peek(1)
    if not head:
        raise table.empty("problem")
    if not field_columns(table, domain) and _is_one_graph(spec, table, head, domain):
        return _from_graph_alone(spec, graph_of(table, found), origin, domain)
    notes = list(table.notes)
    table, written = written_domain(table)
    if written in BUILT_IN and not spec.domain:
        domain = load_domain(written)
    elif written and not spec.domain:
        notes.append(f"{table.source} was made with the domain {written!r}. Pass its file.")
    rows = list(table.rows)
    own = _fields(spec, table, rows, domain)
    if not spec.domain and _is_of_batteries(own):
        domain = load_domain("battery")
        own = _fields(spec, table, rows, domain)
    contexts = Contexts(own)
    if own.paths["fields"]:
        notes += absent_fields(table, domain)
        loaded = from_fields(contexts, domain)
    else:
        if not any(map(own.paths.get, (*CONTEXT, *EDGE, *REQUEST))):
            own.require("question")
            own.require("passages", " ".join([*absent_fields(table, domain), _NO_CONTEXT]))
        loaded = with_contexts(contexts)
        own.check_ignored(extracted=False)
    if spec.hops or spec.max_facts or spec.extract or spec.chunks:
        raise InputError(
            "`chunks`, `extract`, `hops` and `max_facts` limit what is extracted from a `graph`, "
            f"but {table.source} gives each problem its own facts. Leave them out."
        )
    problems, by_id, repeats = identified(table, loaded)
    if not spec.domain and not domain.relations:
        domain = domain_of(fact for problem in problems for fact in problem.facts)
    bare = [problem.id for problem in problems if not problem.facts]
    if bare:
        notes.append(f"{len(bare)} of {len(problems)} problems have no facts: {some(bare)}.")
    notes = [own.note, *notes, *contexts.notes, *repeats]
    return LoadedCorpus(tuple(problems), domain, origin, tuple(notes), by_id)


def _fields(spec: DataSpec, table: InputTable, rows: Iterable[Row], domain: Domain) -> Fields:
    """What is read from `table`. Where there is a graph, the parts of an edge are that file's."""
    stated, extracted = stated_fields(spec.field), bool(spec.graph)
    own = Fields(table, rows, {n: stated[n] for n in stated if not (extracted and n in EDGE)})
    columns = {} if extracted else field_columns(table, domain)
    own.take("fields", (table.columns[at] for at in columns.values()))
    own.find_question(domain)
    if not columns:
        own.find_context(extracted=extracted)
    own.find_answers(domain)
    return own


def _is_of_batteries(own: Fields) -> bool:
    """One battery column, such as `system` or `solution`, may as well be of another field."""
    columns = field_columns(own.table, load_domain("battery"))
    if any(map(own.paths.get, ("triples", "subject", "messages"))):
        return False
    has_context = own.has(*CONTEXT, *REQUEST) or bool(own.looks_like("passages"))
    return len(columns) > 1 or (len(columns) == 1 and not has_context)


def _is_one_graph(spec: DataSpec, table: InputTable, head: Sequence[Row], domain: Domain) -> bool:
    """Rows that each list triples, and no nodes, are problems even without a question."""
    stated = stated_fields(spec.field).keys()
    first = Fields(table, head, {})
    first.find_question(domain)
    if any(first.paths.values()) or stated & {"question", "messages"} or table.has(["problem_id"]):
        return False
    of_problems = table.has(TRIPLES) and NODES.isdisjoint(map(name_key, table.columns))
    is_laid_out = layout_of(table) is not None and (edge_lists.fits(table) or not of_problems)
    return is_laid_out or {"subject", "object"} <= stated


def _from_questions(spec: DataSpec, path: Path, domain: Domain, found: GraphNotes) -> LoadedCorpus:
    table, origin = open_table(spec, domain, found.bad)
    contexts = Contexts(_fields(spec, table, table.rows, domain), extracted=True)
    loaded = with_contexts(contexts)
    contexts.fields.check_ignored(extracted=True)
    questions, rows, repeats = identified(table, loaded)
    graph = read_graph(path, spec.encoding, found)
    extractor = _extractor(spec, graph, domain, DEFAULT_EXTRACT)
    problems = tuple(map(extractor.extract, questions))
    notes = [contexts.fields.note, *table.notes, *contexts.notes, *repeats, *graph.found.notes]
    missed = [_label(q) for q, p in zip(questions, problems, strict=True) if not p.facts]
    if len(missed) == len(problems):
        raise InputError(
            f"No question of {table.source} matched a node of {path}: {some(missed, 3)}. "
            f"Its nodes have names such as {', '.join(map(repr, graph.names[:3]))}. Use those "
            "names in the questions, or in a column called entities."
        )
    if missed:
        notes.append(
            f"{len(missed)} of {len(problems)} questions matched nothing in {path.name} and have "
            f"no facts: {some(missed)}. Name their nodes in a column called entities."
        )
    problems = tuple(
        replace(
            problem,
            facts=(*problem.facts, *question.facts),
            answers=tuple(found.labels.get(answer, answer) for answer in problem.answers),
        )
        for question, problem in zip(questions, _chunked(spec, problems, found), strict=True)
    )
    origin |= {"graph": str(path), "extract": extractor.selector}
    return LoadedCorpus(problems, domain, origin, tuple(notes), rows)


def _chunked(spec: DataSpec, problems: Sequence[Problem], found: GraphNotes) -> tuple[Problem, ...]:
    if not spec.chunks:
        return tuple(problems)
    read_chunks(user_path(spec.graph or spec.data), found, spec.encoding)
    return tuple(with_chunks(problem, found, spec.chunks) for problem in problems)


def _from_graph_alone(
    spec: DataSpec, graph: KnowledgeGraph, origin: dict[str, str], domain: Domain
) -> LoadedCorpus:
    # A stand-in question says nothing to choose by, so the order of the walk decides.
    extractor = _extractor(spec, graph, domain, "order")
    problems = _chunked(spec, extractor.samples(), graph.found)
    note = (
        f"{origin['source']} is a graph of {len(graph):,} facts without questions, so these "
        f"{len(problems)} ask about its best-connected entities. Give your own with "
        "--graph FILE --data QUESTIONS."
    )
    origin |= {"questions": "generated"}
    return LoadedCorpus(problems, domain, origin, (*graph.found.notes, note))


def _extractor(spec: DataSpec, graph: KnowledgeGraph, domain: Domain, selector: str) -> Extractor:
    hops, max_facts = spec.hops or DEFAULT_HOPS, spec.max_facts or DEFAULT_MAX_FACTS
    return Extractor(graph, domain, hops, max_facts, spec.extract or selector)


def _label(question: Problem) -> str:
    stated = f", entity {' | '.join(question.anchors)!r}" if question.anchors else ""
    return f"{question.id} ({question.question[:80]!r}{stated})"
