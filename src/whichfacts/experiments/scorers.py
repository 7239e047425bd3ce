"""The scorers. They read only what the sample holds, so a log can be rescored offline."""

import base64
import re
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from math import isnan, nan
from typing import Any, Generic, TypeVar

import anyio
import numpy as np
from anyio.lowlevel import RunVar
from inspect_ai.scorer import Score, Scorer, Target, mean, scorer, stderr
from inspect_ai.solver import TaskState
from numpy.typing import NDArray

from whichfacts.core import upgrade
from whichfacts.core.claim import Claims, contradicts, share_kept
from whichfacts.core.encoders import DEFAULT_ENCODER, Encoder
from whichfacts.core.errors import InputError
from whichfacts.core.facts import Problem
from whichfacts.core.prompts import Context, plain
from whichfacts.experiments.samples import REPLAYS, SampleInput, stored_rubric
from whichfacts.metrics import METRICS
from whichfacts.metrics.catalogue import (
    AGREES,
    AS_SCORE,
    CLAIMS_KEPT,
    CONTRADICTS,
    CORRECT,
    CRITERIA,
    MEANINGS,
    SCALE,
    Case,
    Metric,
    Rubric,
    key_of,
    recalled,
    texts_of,
)
from whichfacts.metrics.claims import is_long
from whichfacts.metrics.meaning import Attempt, ReplyPair, Sameness
from whichfacts.metrics.referee import Referee, Test, has_gold, long_gold
from whichfacts.models.client import SampleRecord, current
from whichfacts.models.judge import ModelJudge, bound_judge, framed
from whichfacts.models.requests import Reply

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


_MARKUP = re.compile(r"[\\`*_\[\]<>$~|&#]")
TEXT_METRICS = [
    metric for metric in METRICS.values() if not (metric.needs_encoder or metric.is_judged)
]
_OF_VECTORS = [metric for metric in METRICS.values() if metric.needs_encoder]

_RATE = (
    "Rate an answer to a problem. Judge it by its content, and give no credit for length. "
    f"Score it {SCALE} on how far:\n"
    + "".join(f"- {name}: {meaning}.\n" for name, meaning in zip(CRITERIA, MEANINGS, strict=True)),
    "Reply with five lines and nothing else. Each is a criterion's name, a colon and one digit.",
)


@scorer(metrics={"*": [mean(), stderr()]})
def graph_use(matcher: str = "terms") -> Scorer:
    """TRR, RFS, KTC and the other lexical metrics, against the facts shown and the full graph.

    A metric without meaning, such as TRR when no fact was shown, is unscored. So is every metric
    of a failed reply.

    Args:
        matcher: `terms` recalls an object when half of its content terms occur; `exact` needs
            all its words, in order.
    """
    Rubric(matcher)  # refuse an unknown matcher before any sample runs

    async def score(state: TaskState, target: Target) -> Score:
        context = SampleInput.from_metadata(state.metadata).context
        rubric = stored_rubric(state.metadata, matcher)
        signature = {"matcher": matcher, "cues": rubric.cue_hash, **upgrade.SCORES.stamp}
        reply = Reply.of(state.output)
        if not reply.ok:
            return _unscored(TEXT_METRICS, reply, signature)
        case = Case(reply.text, context.facts, context.problem, rubric)
        return Score(
            value={metric.name: metric.function(case) for metric in TEXT_METRICS},
            answer=reply.text,
            explanation=_checklist(reply, context, state.epoch, matcher),
            metadata={"signature": signature},
        )

    return score


@scorer(metrics={"*": [mean(), stderr()]})
def semantic_distance(encoder: str = DEFAULT_ENCODER) -> Scorer:
    """Distance to the stored full-graph reply (`d_sem`), and similarity to a long gold answer.

    The output's vector is kept in the score, so a report needs no encoder.

    Args:
        encoder: `minilm`, `mpnet`, or any Sentence-Transformers id or folder.
    """
    model = Encoder(encoder)
    signature = {"encoder": model.name}

    async def score(state: TaskState, target: Target) -> Score:
        reply = Reply.of(state.output)
        if not reply.ok:
            return _unscored(_OF_VECTORS, reply, signature)
        trial = SampleInput.from_metadata(state.metadata)
        record = SampleRecord.of(state.store)
        reference = (record and record.reference) or Reply("", error="none was stored")
        text, full = trial.context.restore_names(reply.text), reference.text if reference.ok else ""
        case = Case(text, trial.context.facts, trial.problem, Rubric(), full)
        texts = texts_of(case)
        vectors = await embed(model, texts)
        case = replace(case, vectors=dict(zip(texts, vectors, strict=True)))
        return Score(
            value={metric.name: metric.function(case) for metric in _OF_VECTORS},
            answer=reply.text,
            explanation=f"**Full-graph reference:** {_as_text(reference.text)}"
            if reference.ok
            else f"There is no full-graph reference: {_as_text(reference.reason)}.",
            metadata={"signature": signature, "embedding": [pack(vectors[0])]},
        )

    return score


@scorer(metrics={"*": [mean(), stderr()]})
def answer_meaning(entailment: bool = True, judge: bool = True) -> Scorer:
    """A reply against its gold answer or, without one, the full graph's. Unsure is unscored.

    A brief one is `correct`, or `agrees`. A long one has `claims_kept`, and `contradicts` or not.
    Without a gold answer they need the reply of another replicate, which a study's samples hold.

    Args:
        entailment: Offline, ask small models about what words leave open.
        judge: Whether a model in the `grader` role, if there is one, decides instead.
    """

    async def score(state: TaskState, target: Target) -> Score:
        grader = _judge() if judge else None
        trial, reply = SampleInput.from_metadata(state.metadata), Reply.of(state.output)
        record = SampleRecord.of(state.store)
        rival = record.rival.text if record and record.rival and record.rival.ok else ""
        text, problem = trial.context.restore_names(reply.text), trial.problem
        referee = Referee(problem, grader, entailment, offload=_in_a_batch)
        value, notes = dict.fromkeys((CORRECT, AGREES), nan), dict[str, Any]()
        claims: Claims = ()
        if reply.ok and has_gold(problem, reads_claims=entailment or bool(grader)):
            if long_gold(problem, judged=bool(grader)):
                claims, right = await referee.against_gold(text)
            else:
                right = await replace(referee, problem=trial.context.problem).right(reply.text)
            value[CORRECT] = AS_SCORE[right]
        elif reply.ok and rival and record:
            # Every trial of a problem goes by the same reply, which no pruning has touched.
            first = record.reference.text if state.epoch == 1 and record.reference else rival
            claims, same = await referee.against(rival, text, long=is_long(first))
            value[AGREES] = AS_SCORE[same]
        if reply.ok and state.epoch == 1 and state.metadata.get(REPLAYS):
            compared = [await referee.claims(own, text) for own in (problem.response, rival) if own]
            notes["replay"] = [_or_none(share_kept(own)) for own, _ in compared]
        value |= {CLAIMS_KEPT: share_kept(claims), CONTRADICTS: contradicts(claims)}
        return _score(value, reply, grader, _marked(claims), notes | {"claims": claims})

    return score


@scorer(metrics={"*": [mean(), stderr()]})
def model_rated() -> Scorer:
    """The paper's five rating criteria, from 1 to 5, by the model in the `grader` role.

    It sees what a blind rater sees: the question, the problem's full graph, and the output.
    """

    async def score(state: TaskState, target: Target) -> Score:
        grader = _judge()
        if not grader:
            raise InputError("model_rated needs a judge: add --model-role grader=MODEL.")
        trial, reply = SampleInput.from_metadata(state.metadata), Reply.of(state.output)
        text = trial.context.restore_names(reply.text)
        said = await grader.ask(rating_prompt(trial.problem, text)) if reply.ok else ""
        value = {key_of(criterion): _rating(criterion, said) for criterion in CRITERIA}
        return _score(value, reply, grader, "Model-rated.")

    return score


def rating_prompt(problem: Problem, text: str) -> str:
    """What the judge is asked to rate. Nothing in it depends on the condition."""
    evidence = [plain(fact).lstrip(" :") for fact in problem.facts]
    return framed(*_RATE, {"problem": problem.question, "evidence": evidence, "answer": text})


def _judge() -> ModelJudge | None:
    """Its replies are kept where the solver's are."""
    solving = current.get()
    if not solving:
        return bound_judge()
    path = solving.client.journal.path
    return bound_judge(str(path) if path else False)


def _score(
    value: dict[str, float],
    reply: Reply,
    judge: ModelJudge | None,
    explanation: str,
    notes: dict[str, Any] | None = None,
) -> Score:
    return Score(
        value=value,
        answer=reply.text,
        reason=None if reply.ok else reply.status,
        explanation=explanation or None,
        metadata=_notes(judge) | (notes or {}),
    )


def _or_none(value: float) -> float | None:
    return None if isnan(value) else value


def _marked(claims: Claims) -> str:
    """The reference's claims, each marked as kept or not."""
    lines = []
    for claim in claims:
        mark = "✓" if claim.is_kept else "?" if claim.kept is None else "✗"
        contradicted = " *(contradicted)*" if claim.contradicted else ""
        lines.append(f"- {mark} {_as_text(claim.text)}{contradicted}")
    return "\n".join(lines)


def _notes(judge: ModelJudge | None) -> dict[str, Any]:
    if not judge:
        return {"signature": {"judge": None}}
    return {
        "signature": {"judge": judge.signature},
        "replies": {key: reply.entry for key, reply in judge.replies.items() if not reply.error},
        "error": next((reply.error for reply in judge.replies.values() if reply.error), ""),
    }


def _rating(criterion: str, said: str) -> float:
    """The digit on the line of `criterion`, unless it has none or two that differ."""
    line = rf"^[-*\d. ]*{criterion}[* ]*:[* ]*([1-5])(?: ?/ ?5)?[*. ]*$"
    found = set(re.findall(line, said, re.IGNORECASE | re.MULTILINE))
    return float(found.pop()) if len(found) == 1 else nan


def _unscored(metrics: list[Metric], reply: Reply, signature: object) -> Score:
    return Score(
        value={metric.name: nan for metric in metrics},
        reason=reply.status,
        explanation=f"Unscored: {_as_text(reply.reason)}.",
        metadata={"signature": signature},
    )


def _checklist(reply: Reply, context: Context, replicate: int, matcher: str) -> str:
    """The facts given, each marked as recalled or not."""
    facts = context.ordered(replicate)
    hits = [recalled(reply.text, fact, matcher) for fact in facts]
    lines = [
        f"- {'✓' if hit else '✗'} {_as_text(plain(fact).lstrip(' :'))}"
        + (f" *({fact.edit})*" if fact.edit else "")
        for fact, hit in zip(facts, hits, strict=True)
    ]
    heading = f"Recalled {sum(hits)} of {len(facts)} facts given." if facts else "No facts given."
    flag = " The reply was cut off at the token limit." if reply.truncated else ""
    return "\n".join([f"**{heading}**{flag}", "", *lines])


def _as_text(text: str) -> str:
    """The viewer renders an explanation as Markdown; users' text must come through as it is."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))


class Batcher(Generic[K, V]):
    """Whoever holds the lock computes everything that has been asked for since the last batch."""

    def __init__(self, compute: Callable[[list[K]], Iterable[V]]) -> None:
        self._compute = compute
        self._known: dict[K, V] = {}
        self._wanted: dict[K, None] = {}
        self._lock = anyio.Lock()

    async def get(self, keys: list[K]) -> list[V]:
        """The value of each of `keys`."""
        missing = [key for key in keys if key not in self._known]
        if missing:
            self._wanted.update(dict.fromkeys(missing))
            async with self._lock:
                if any(key not in self._known for key in missing):
                    await self._compute_wanted()
        return [self._known[key] for key in keys]

    async def _compute_wanted(self) -> None:
        batch = list(self._wanted)
        values = await anyio.to_thread.run_sync(self._compute, batch)
        for key, value in zip(batch, values, strict=True):
            self._known[key] = value
            del self._wanted[key]


_batchers: RunVar[dict[str, Batcher[Any, Any]]] = RunVar("whichfacts batchers")


def _batcher_for(name: str, compute: Callable[[list[K]], Iterable[V]]) -> Batcher[K, V]:
    """The batcher of this name, which every task of the running eval shares."""
    batchers = _batchers.get(None) or {}
    _batchers.set(batchers)
    if name not in batchers:
        batchers[name] = Batcher(compute)
    return batchers[name]


async def embed(encoder: Encoder, texts: list[str]) -> list[NDArray[np.float32]]:
    """Vectors at the half precision that logs hold, so that scores and reports agree."""

    def encode(batch: list[str]) -> Iterable[NDArray[np.float16]]:
        return encoder.encode(batch).astype(np.float16)

    vectors = await _batcher_for(f"encoder {encoder.name}", encode).get(texts)
    return [vector.astype(np.float32) for vector in vectors]


def pack(vector: NDArray[np.float32]) -> str:
    """A vector as base64 of little-endian half floats."""
    return base64.b64encode(vector.astype("<f2").tobytes()).decode()


def unpack(packed: str) -> NDArray[np.float32]:
    """The unit vector that `pack` wrote."""
    vector = np.frombuffer(base64.b64decode(packed), dtype="<f2").astype(np.float32)
    return np.asarray(vector / np.linalg.norm(vector), dtype=np.float32)


async def _in_a_batch(test: Test, case: Attempt | ReplyPair) -> Sameness:
    return (await _batcher_for(test.__name__, test).get([case]))[0]
