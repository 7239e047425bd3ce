"""Which of a table's fields is the question, the answers, the context and the reply.

A field is a column, or a value nested in one. `--field` names it, or it has a known name. One that
is left over, and looks like something that the problems lack, stops the loading.
"""

import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError

from whichfacts.core.domain import Domain
from whichfacts.core.errors import InputError, some, unknown
from whichfacts.core.items import DESCRIPTION, OBJECT, SUBJECT, TRIPLES, name_key
from whichfacts.data.formats.edge_lists import has_edges, relation_column
from whichfacts.data.messages import MESSAGES, OF_A_REQUEST, is_conversation
from whichfacts.data.table import InputRow, InputTable, Row, options_in, parsed
from whichfacts.data.traces import has_places

# What was retrieved comes before what should have been.
_PASSAGES = """
    passages retrieved_contexts retrieval_context contexts context context_text context_data
    paragraphs documents ctxs chunks retrieval_result retrieved_documents source_documents docs
    passage document reference_contexts
"""
_ENTITIES = "anchors entities entity topic_entities topic_entity q_entity parses"
NAMES: dict[str, Sequence[str]] = {
    **dict.fromkeys(["id", "question", "answers"], ()),
    "options": ("options", "choices"),
    "triples": TRIPLES,
    "passages": _PASSAGES.split(),
    "sections": ("sections",),
    "entities": _ENTITIES.split(),
    "gold": ("gold", "gold_triples", "gold_facts", "supporting_facts"),
    "messages": MESSAGES,
    "system": ("system_prompt", "system_message", "system"),
    "prompt": ("prompt", "user_prompt", "prompt_template"),
    "response": ("response", "actual_output", "reply", "prediction", "pred", "model_answer"),
    "subject": SUBJECT,
    "relation": ("relation",),
    "object": OBJECT,
    "description": DESCRIPTION,
    "role": ("role",),
    "text": ("text", "output", "response", "completion", "prediction"),
    "reference": ("reference",),
}
"""What `--field` takes, each with the names that it is known by, beside those of the domain."""
CONTEXT = ("triples", "passages", "sections")
REQUEST = ("messages", "system", "prompt")
EDGE = ("subject", "relation", "object", "description", "role")

_ALIASES = {"answer": "answers", "context": "passages", "contexts": "passages", "reply": "response"}
_ONLY_ON_TOP = {"system", "prompt", "graph", "source", "target", "reference", "document", "output"}
_SECTIONS = ("entities", "relationships", "relations", "chunks", "reports", "sources", "claims")
_WORDS = ("en", "english", "string", "text", "stem", "content", "value")
_PROBLEM = ("problem_id", "question_id", "qid", "problem")
_SAMPLE = 20
_DEEPEST, _WIDEST = 3, 50  # beyond these, an object's keys are data and no fields

_GOLDEN = "(?:gold|golden|gt|correct|true|right|expected|ideal|reference|target)"
_SURELY_ANSWERS = re.compile(rf"{_GOLDEN}_(?:answer|label|output|response|option|choice)s?")
_ANSWERS = re.compile(
    rf"{_SURELY_ANSWERS.pattern}|(?:\w+_)?(?:answer|truth|solution)s?(?:_text|_idx|_index)?"
    rf"|(?:label|target|output|completion|reference)s?|{_GOLDEN}"
)
_OPTIONS = re.compile(r"option|choice|candidate|alternative|distractor|ending|incorrect")
_CONTEXT = re.compile(
    r"context|passage|(?<![a-z])doc|chunk|paragraph|evidence|snippet|source|retriev|knowledge"
    r"|article|hits|results|facts"
)
_AN_OPTION = re.compile(r"(?i)(?:option|choice|op|answer)?[ _]?[a-j]|(?:option|choice)[ _]?\d")
_SENTENCE = re.compile(r"(?:\w+,? ){3}\w|[^\x00-\x7f]{8}")


def stated_fields(given: object) -> dict[str, str]:
    """The path that `--field` gives each name. An empty one means that nothing is to be read."""
    if isinstance(given, Mapping):
        given = [f"{name}={path or ''}" for name, path in given.items()]
    # Inspect splits a `-T` value at its commas, and a path may have some.
    joined = ",".join(map(str, given)) if isinstance(given, list | tuple) else str(given)
    stated = {}
    for entry in filter(None, re.split(r",\s*(?=\w+\s*=(?!=))", joined)):
        written, equals, path = map(str.strip, entry.partition("="))
        name = _ALIASES.get(written.lower(), written.lower())
        if not equals:
            raise InputError(f"--field takes NAME=PATH, as question=inputs.query; got {entry!r}.")
        if name not in NAMES:
            raise unknown("field", written, NAMES)
        if name in stated:
            raise InputError(f"--field has {name} twice. Join two lists as {name}=[one, other][].")
        stated[name] = path
    return stated


class Fields:
    """A table's rows, and what is read from each.

    Attributes:
        stated: What `--field` says.
        known: Every field, as its keys joined by dots, with the first values that it has.
        paths: The fields that each name is read from. Several are read as one object.
        sources: The same, with the fields that an expression names in its place.
    """

    def __init__(self, table: InputTable, rows: Iterable[Row], stated: Mapping[str, str]) -> None:
        self.table, self.stated = table, stated
        self._given = [(number, table.record(values)) for number, values in rows]
        self._flat = [dict(_flattened(given)) for _, given in self._given]
        self.known: dict[str, list[Any]] = {column: [] for column in table.columns if column}
        for flat in self._flat:
            for path, value in flat.items():
                first = self.known.setdefault(path, [])
                if len(first) < _SAMPLE and _is_filled(value):
                    first.append(parsed(value))
        if {"kept", "verdict", "signal"} <= self.known.keys():  # as `explain` writes it
            self.stated = {"answers": "", "options": "", "gold": "kept", **stated}
        self.paths: dict[str, list[str]] = {}
        self.sources: dict[str, list[str]] = {}
        for name, path in self.stated.items():
            self.take(name, [path] if path else [])
            if path and path not in self.known:
                self._evaluate(name, path)

    def _evaluate(self, name: str, path: str) -> None:
        try:
            for flat, (_, given) in zip(self._flat, self._given, strict=True):
                flat[path] = jmespath.search(path, {k: parsed(v) for k, v in given.items()})
        except JMESPathError as error:
            cause = str(error).partition("\n")[0].rstrip(":")
            raise self.lacks(f"field {path}", f"Nor is it JMESPath ({cause}).") from None
        found = [flat[path] for flat in self._flat if _is_filled(flat[path])]
        if not found:
            raise self.lacks(f"field {path}", f"Correct --field {name}=PATH.")
        named = (own.strip('"') for own in re.findall(r'(?<![\w.])\w+(?:\.\w+)*|"[^"]+"', path))
        self.sources[name] = [own for own in named if own in self.known]
        self.known[path] = found[:_SAMPLE]

    def take(self, name: str, paths: Iterable[str]) -> None:
        """Read `name` from `paths`."""
        self.paths[name] = self.sources[name] = list(paths)

    def find(
        self, name: str, names: Iterable[str] = (), fits: Callable[[Any], object] | None = None
    ) -> None:
        """Read `name` from the first free field with one of `names`, unless it is settled."""
        if self._is_open(name):
            self.take(name, islice(self._named(names or NAMES[name], fits), 1))

    def find_question(self, domain: Domain) -> None:
        """Find the messages and the question, which an object may wrap."""
        names = domain.question_columns
        self.find("messages", [*MESSAGES, *names, "inputs", "request", "body"], is_conversation)
        self.find("question", names)
        for path in self.paths["question"]:
            inside = [own for own in self.known if own.rpartition(".")[0] == path]
            named = [own for own in self._named([*names, *_WORDS]) if own in inside]
            if named or len(inside) == 1:
                self.take("question", (named or inside)[:1])

    def find_context(self, *, extracted: bool) -> None:
        """Find the facts, and the prompt that they were in. A graph's are `extracted` instead."""
        # Lists of entities, relationships and chunks, side by side, are one context.
        listed = list(self._named(_SECTIONS, _lists_objects))
        if not extracted:
            self.find("triples")
        self.find("sections")
        of_a_graph = len(listed) > 1 and _leaf(listed[0]) in _SECTIONS[:3]
        if of_a_graph and self._is_open("sections") and not (extracted or self.has(*CONTEXT)):
            self.take("sections", listed)
        self.find("passages", ["passages"] if extracted or self.has(*CONTEXT) else (), bool)
        relation = relation_column(self.table)
        # Beside other facts, `source` and `target` may not be the ends of an edge.
        is_long = has_edges(self.table) and (relation is not None or not self.has(*CONTEXT))
        if not extracted and (is_long or self.has("subject", "object")):
            self.find("relation", [] if relation is None else [self.table.columns[relation]])
            for name in EDGE:
                self.find(name)
            return
        if not self.has("messages"):
            self.find("prompt")
        self.find("system", ["system_prompt", "system_message"])
        # In a table of results, `system` names the program that was tested.
        prompts = [self.known[path] for path in self.paths.get("prompt", ())]
        self.find("system", fits=None if has_places(str(prompts)) else _instructs)
        if "trace.separators" in self.known:  # as `problem_line` writes it
            self.take("trace", ["trace"])

    def find_answers(self, domain: Domain) -> None:
        """Find the id, options, answers, entities, evidence and reply."""
        ids = [*_PROBLEM, *domain.id_columns] if self.has("subject") else domain.id_columns
        if self._is_open("id"):
            self.take("id", islice((p for p in self._named(ids) if "." not in p), 1))
        self.find("options", fits=lambda value: len(options_in(value)) > 1)
        lettered = [path for path in self.ignored if _AN_OPTION.fullmatch(_leaf(path))]
        marks = "".join(path[-1].upper() for path in lettered)
        if self._is_open("options") and marks[:2] in ("AB", "12"):
            self.take("options", lettered)
        answers = list(domain.answer_columns)
        if self.table.has(["user_input", "retrieved_contexts", "contexts"]):  # as ragas has it
            answers.insert(0, "reference")
        elif not (self.has("triples") or domain.relations):  # there, it is a text to match
            answers += ["reference", "parses"]
        self.find("answers", answers)
        self.find("aliases", ["answer_aliases"])
        self.find("entities")
        if self._is_open("entities") and "parses" in map(name_key, self.paths["answers"]):
            self.take("entities", self.paths["answers"])
        self.find("gold")
        if self.has("passages"):
            self.find("right_passages", ["reference_contexts", "context"])
        self.find("response")
        if self.has("answers", "messages"):  # beside those, these are the pipeline's own
            self.find("response", ["answer", "output"], lambda value: isinstance(value, str))
        if self.has("messages"):
            self.find("response", ["output", "completion", "choices"])

    def _is_open(self, name: str) -> bool:
        return not self.paths.get(name) and name not in self.stated

    def _named(
        self, names: Iterable[str], fits: Callable[[Any], object] | None = None
    ) -> Iterator[str]:
        """The free fields with one of `names`: columns first, and then those one level down."""
        names = list(names)
        positions = (self.table.find([name]) for name in names)
        columns = [self.table.columns[at] for at in positions if at is not None]
        nested = [path for path in self.known if path.count(".") == 1]
        keys = [name_key(name) for name in names if name not in _ONLY_ON_TOP]
        below = [path for key in keys for path in nested if name_key(_leaf(path)) == key]
        for path in dict.fromkeys([*columns, *below]):
            if self._is_free(path) and (not fits or any(map(fits, self.known[path]))):
                yield path

    def _is_free(self, path: str) -> bool:
        """An object that wraps a question or its messages may hold other fields too."""
        for name, sources in self.sources.items():
            inside = path.startswith(tuple(f"{source}." for source in sources))
            may_wrap = name in ("question", "messages") or path in self.table.columns
            if path in (*sources, *self.paths[name]) or (inside and not may_wrap):
                return False
        return True

    def has(self, *names: str) -> bool:
        """Whether any row has a value for one of `names`."""
        return any(self.known[path] for name in names for path in self.paths.get(name, ()))

    @property
    def ignored(self) -> list[str]:
        """The innermost fields that have a value, and that nothing is read from."""
        outer = {path.rpartition(".")[0] for path in self.known if path not in self.table.columns}
        unread = (path for path in self.known if path not in outer and self._is_free(path))
        requests = {
            f"{own}.{key}" for own in self.sources.get("messages", ()) for key in OF_A_REQUEST
        }
        return [path for path in unread if self.known[path] and path not in requests]

    def looks_like(self, name: str) -> list[str]:
        """The ignored fields that may well hold the `answers`, the `options` or the `passages`."""
        return [path for path in self.ignored if self._resembles(path, name)]

    def _resembles(self, path: str, name: str) -> bool:
        words = "_".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", _leaf(path))).lower()
        value = self.known[path][0]
        if name == "options":
            return bool(_OPTIONS.search(words)) and len(options_in(value)) > 1
        if name == "passages":
            return bool(_CONTEXT.search(words) and _SENTENCE.search(str(value)[:2000]))
        if self.has("answers"):  # `answer` may be the pipeline's own
            is_vague = name_key(_leaf(self.paths["answers"][0])) in ("answer", "answers")
            return is_vague and bool(_SURELY_ANSWERS.fullmatch(words))
        is_plain = "answer" in words or not _lists_objects(value)
        return bool(_ANSWERS.fullmatch(words)) and is_plain and not isinstance(value, bool)

    def check_ignored(self, *, extracted: bool) -> None:
        """Stop at a field that looks like something that the problems lack."""
        settled = {
            "answers": False,
            "options": self.has("options"),
            "passages": extracted or self.has("passages", "sections"),
        }
        for name in (name for name in settled if not (settled[name] or name in self.stated)):
            for path in self.looks_like(name):
                raise InputError(
                    f"{self.table.source}: the field {path} would be ignored, but looks like the "
                    f"{name}: {str(self.known[path][0])[:60]!r}. To read it, add "
                    f"{flag(name, path)}. To leave it out, add {flag(name, '')}."
                )

    def require(self, name: str, remedy: str = "") -> None:
        """Stop unless a field was found for `name`, with the likeliest one as a flag to try."""
        if self.paths.get(name):
            return
        likely = sorted(self.ignored, key=lambda path: -len(str(self.known[path])))
        asking = [path for path in likely if str(self.known[path][0]).endswith(("?", "\uff1f"))]
        likely = (asking if name == "question" else self.looks_like("passages")) or likely
        raise self.lacks(name, f"Try {flag(name, next(iter(likely), 'PATH'))}. {remedy}".strip())

    def lacks(self, what: str, remedy: str) -> InputError:
        """The error for a missing field, which lists those that the table has."""
        found = some([path[:60] for path in self.known], 40)
        return InputError(f"{self.table.source} has no {what}. Its fields: {found}. {remedy}")

    @property
    def note(self) -> str:
        """What was read from where, and what was not."""
        read = []
        for name in sorted(self.paths, key=lambda name: [*NAMES, name].index(name)):
            paths = " + ".join(self.paths[name])
            if paths:
                read.append(name if paths == name else f"{name}={paths}")
        ignored = some(self.ignored, 12) or "nothing"
        return f"Read {self.table.source}: {', '.join(read)}. Ignored: {ignored}."

    def rows(self) -> Iterator[InputRow]:
        """The rows, with the values of the fields that were found."""
        for flat, (number, given) in zip(self._flat, self._given, strict=True):
            values = {name: flat.get(own[0]) for name, own in self.paths.items() if len(own) == 1}
            for name, paths in self.paths.items():
                if len(paths) > 1:
                    values[name] = {_leaf(path): flat.get(path) for path in paths}
            yield InputRow(number, given, values, self.sources)


def flag(name: str, path: str) -> str:
    """The words that have `name` read from `path`."""
    return f"--field {shlex.quote(f'{name}={path}')}"


def _flattened(record: Mapping[str, Any], outer: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        yield f"{outer}{key}", value
        inner = parsed(value) if isinstance(value, str) and value.startswith("{") else value
        if isinstance(inner, Mapping) and outer.count(".") + 1 < _DEEPEST and len(inner) <= _WIDEST:
            yield from _flattened(inner, f"{outer}{key}.")


def _is_filled(value: Any) -> bool:
    if isinstance(value, str):
        return value.strip() not in ("", "[]", "{}")
    return value not in (None, [], {}) and value == value  # NaN differs from itself


def _leaf(path: str) -> str:
    return path.rpartition(".")[2]


def _lists_objects(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(entry, Mapping) for entry in value)


def _instructs(system: Any) -> bool:
    words = str(system).rstrip()
    is_sentence = words.endswith(".") or bool(set(words) & set("{!:"))
    return is_sentence or len(words.split()) > 3 or not words.isascii()
