"""An export of Phoenix, OpenTelemetry, Langfuse or LangSmith, made into a row for each trace."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import jmespath

from whichfacts.core.errors import InputError, some
from whichfacts.core.items import phrase, text
from whichfacts.core.layouts import spans_in
from whichfacts.data.contexts import documents_in
from whichfacts.data.graphs.edges import key_of
from whichfacts.data.messages import Conversation, conversation, is_conversation, reply_in
from whichfacts.data.table import HEAD_ROWS, InputTable, parsed
from whichfacts.data.traces import QUESTION, searched_texts

# Where the producers keep each thing, as JMESPath. `attributes` are OpenTelemetry's.
_TRACE = "context.trace_id || trace_id || traceId"
_START = "start_time || startTime || startTimeUnixNano"
_PARENT = "parent_id || parentSpanId || parent_span_id || parent_run_id || parentObservationId"
_PARENT += " || parent_observation_id"
_KIND = "span_kind || attributes.openinference.span.kind || attributes.gen_ai.operation.name"
_KIND += " || run_type || type"
_IS_A_SPAN = "span_kind || run_type || type || attributes || spanId || span_id"
_INPUTS = """[
    {system: attributes.gen_ai.system_instructions, messages: attributes.gen_ai.input.messages},
    attributes.llm.input_messages, attributes.gen_ai.prompt, attributes.gen_ai.retrieval.query.text,
    attributes.llm.prompts, attributes.input.value, inputs, input
]"""
_OUTPUTS = """[
    attributes.gen_ai.output.messages, attributes.llm.output_messages, attributes.gen_ai.completion,
    attributes.gen_ai.retrieval.documents, attributes.retrieval.documents,
    attributes.reranker.output_documents, attributes.output.value, outputs, output
]"""
_HOLDERS = ("resourceSpans", "scopeSpans", "spans", "observations", "child_runs", "runs", "data")
_OF_A_MODEL = ("llm", "generation", "chat", "text_completion", "generate_content")
_RETRIEVES = re.compile(r"(?i)retriev|rerank|search")


@dataclass(frozen=True)
class RecordedSpan:
    """One span. Its inputs and outputs are all the forms in which they were recorded."""

    record: Mapping[str, Any]
    kind: str
    inputs: list[Any]
    outputs: list[Any]

    @property
    def reply(self) -> str:
        """The text of its output."""
        return next(filter(None, map(reply_in, self.outputs)), "")

    @property
    def request(self) -> Any:
        """The messages that a model was sent, or the text that it was to complete."""
        prompts = jmespath.search("[*].[prompts || prompt || @][][]", self.inputs)
        texts = ([{"role": "user", "content": own}] for own in prompts if isinstance(own, str))
        return next(filter(is_conversation, [*self.inputs, *texts]), None)


def by_trace(table: InputTable, *, with_root: bool) -> InputTable:
    """A row for each trace if `table` holds spans, and otherwise `table`, still unread.

    Args:
        with_root: Whether a row also has its first span as `root`, for `--field` to reach into.
    """
    table, head = table.peek(HEAD_ROWS)
    sample = table.document or [table.record(values) for _, values in head]
    if not next(_spans(sample[:HEAD_ROWS]), None):
        return table
    traces = defaultdict[str, list[dict[str, Any]]](list)
    for span in _spans(table.document or [table.record(values) for _, values in table.rows]):
        traces[text(jmespath.search(_TRACE, span))].append(span)
    rows, left_out = [], defaultdict[str, list[str]](list)
    for id_, spans in traces.items():
        steps = [_step(span) for span in sorted(spans, key=_order)]
        try:
            rows.append(
                {"id": id_, **_row(steps)} | ({"root": steps[0].record} if with_root else {})
            )
        except InputError as reason:
            left_out[str(reason).rstrip(".")].append(id_)
    notes = [f"{table.source} holds spans: read {len(rows):,} of {len(traces):,} traces."]
    notes += [f"Left out {len(ids):,}, as {why}: {some(ids, 3)}." for why, ids in left_out.items()]
    if not rows:
        raise InputError(" ".join(notes))
    traced = InputTable.from_records(table.source, enumerate(rows, 1), "trace")
    return replace(traced, notes=(*table.notes, " ".join(notes)), bad=table.bad)


def _spans(value: Any) -> Iterator[dict[str, Any]]:
    """The spans in `value`, wherever they are listed. A row that has a `question` is none."""
    if isinstance(value, list | tuple):
        for entry in value:
            yield from _spans(entry)
    elif isinstance(value, Mapping):
        if key_of(value, ["context.trace_id", "context", "trace_id"]):
            span = _nested(value)
            is_row = key_of(value, ["question", "contexts", "passages", "messages"])
            if jmespath.search(f"({_TRACE}) && ({_START}) && ({_IS_A_SPAN})", span) and not is_row:
                yield span
        observed = list(_spans([value.get(key) for key in _HOLDERS]))
        if observed and "observations" in value:  # Langfuse's trace has the input and the output
            yield {**value.get("trace", value), "trace_id": jmespath.search(_TRACE, observed[0])}
        yield from observed


def _order(span: Mapping[str, Any]) -> tuple[bool, str]:
    """The root, and then the others as they started. One file writes all its times alike."""
    return bool(jmespath.search(_PARENT, span)), str(jmespath.search(_START, span) or "")


def _step(span: dict[str, Any]) -> RecordedSpan:
    span["metadata"] = parsed(span.get("metadata"))
    attributes = parsed(jmespath.search("attributes || metadata.attributes", span))
    if isinstance(attributes, list):
        attributes = _decoded({"kvlistValue": {"values": attributes}})
    span["attributes"] = _nested(attributes) if isinstance(attributes, Mapping) else {}
    inputs, outputs = (
        [_unquoted(value) for value in jmespath.search(paths, span) if value]
        for paths in (_INPUTS, _OUTPUTS)
    )
    return RecordedSpan(span, text(jmespath.search(_KIND, span)).lower(), inputs, outputs)


def _row(steps: Sequence[RecordedSpan]) -> dict[str, Any]:
    """The question, the request that answered it, the documents in that, and the reply."""
    calls = [step for step in steps if step.kind in _OF_A_MODEL and step.request]
    if not calls:
        raise InputError("no request to a model is recorded")
    others = [step for step in steps if step.kind not in _OF_A_MODEL]
    retrievers = [s for s in others if _RETRIEVES.search(f"{s.kind} {s.record.get('name')}")]
    # An earlier call may have rewritten the question, and a later one graded the reply.
    final = "" if steps[0] in calls else text(steps[0].outputs)
    answer = max((call.reply for call in calls if phrase(call.reply) in final), key=len, default="")
    answering = [call for call in reversed(calls) if call.reply == answer or not answer]
    # Two tracers may record one call, and one of them as a single text.
    for call in sorted(answering, key=lambda call: not any(map(is_conversation, call.inputs))):
        request = conversation(call.request)
        sent = searched_texts(request.turns)
        passages = documents_in([step.outputs for step in others], sent)
        passages = passages or documents_in([step.outputs for step in retrievers], sent, bare=True)
        if passages or request.results or spans_in(sent, ""):
            turns = [*request.earlier, ("user", request.said)]
            turns += [("tool", result) for result in request.results]
            return {
                "question": _question([steps[0], *retrievers], request, passages),
                "messages": [{"role": role, "content": words} for role, words in turns],
                "passages": passages,
                "response": call.reply,
            }
    raise InputError("the request that answered holds no retrieved document word for word")


def _question(steps: Sequence[RecordedSpan], request: Conversation, passages: Sequence[Any]) -> str:
    """What the first of `steps` was asked whose words are in the request; empty if none's are."""
    asking = steps[:1] if request.results else steps  # an agent words its own searches
    for asked in _asked([step.inputs for step in asking]):
        is_sent = any(asked in sent for sent in searched_texts(request.turns))
        if is_sent and not spans_in([asked], "") and not documents_in(passages, [asked]):
            return asked
    return ""


def _asked(value: Any) -> Iterator[str]:
    if is_conversation(value):
        yield conversation(value).said.strip()
    elif isinstance(value, str) and value.strip():
        yield value.strip()
    elif isinstance(value, list):
        for entry in value:
            yield from _asked(entry)
    elif isinstance(value, Mapping):
        key = key_of(value, [*QUESTION, "args", "kwargs", "query_bundle"])
        if key or len(value) == 1:
            yield from _asked(value[key] if key else [*value.values()])


def _unquoted(value: Any) -> Any:
    """Exports write a value as JSON text, and some write that as JSON again."""
    if isinstance(value, str) and value.startswith('"'):
        with suppress(ValueError):
            value = json.loads(value)
    return parsed(value)


def _decoded(value: Mapping[str, Any]) -> Any:
    """A value of OTLP, which names each one's type."""
    if "kvlistValue" in value:
        pairs = value["kvlistValue"].get("values", ())
        return {pair["key"]: _decoded(pair.get("value") or {}) for pair in pairs}
    if "arrayValue" in value:
        return list(map(_decoded, value["arrayValue"].get("values", ())))
    return next(iter(value.values()), None)


def _nested(flat: Mapping[str, Any]) -> Any:
    """What dotted keys spell out: `{"a.0.b": 1}` is `{"a": [{"b": 1}]}`."""
    whole: dict[str, Any] = {}
    inner = defaultdict[str, dict[str, Any]](dict)
    for key, value in flat.items():
        outer, _, rest = str(key).partition(".")
        if value not in (None, "") and rest:
            inner[outer][rest] = value
        elif value not in (None, ""):
            whole[outer] = value
    for outer, held_there in inner.items():
        beside = parsed(whole.get(outer, {}))
        if isinstance(beside, Mapping):
            whole[outer] = _nested({**beside, **held_there})
    if whole and all(map(str.isdecimal, whole)):
        return [whole[index] for index in sorted(whole, key=int)]
    return whole
