"""The scorers. They read only what the sample holds, so a log can be rescored offline."""

import re
from dataclasses import replace
from math import nan

from inspect_ai.scorer import Score, Scorer, Target, mean, scorer
from inspect_ai.solver import TaskState

from whichfacts.core.context import Context
from whichfacts.core.encoders import DEFAULT_ENCODER, Encoder
from whichfacts.core.prompts import plain
from whichfacts.experiments.harness.embedding import embed, pack
from whichfacts.experiments.harness.samples import Trial, stored_rubric
from whichfacts.metrics import METRICS
from whichfacts.metrics.cosines import texts_of
from whichfacts.metrics.lexical import METRICS_VERSION, Rubric, recalled
from whichfacts.metrics.metric import Case, Metric
from whichfacts.subjects.journal import RECORD
from whichfacts.subjects.replies import Reply

_MARKUP = re.compile(r"[\\`*_\[\]<>$~|&#]")
_OF_TEXT = [metric for metric in METRICS.values() if not (metric.needs_encoder or metric.is_judged)]
_OF_VECTORS = [metric for metric in METRICS.values() if metric.needs_encoder]


@scorer(metrics={"*": [mean()]})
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
        context = Trial.from_metadata(state.metadata).context
        rubric = stored_rubric(state.metadata, matcher)
        signature = {
            "matcher": matcher,
            "cues": rubric.cue_hash,
            "metrics_version": METRICS_VERSION,
        }
        reply = Reply.of(state.output)
        if not reply.ok:
            return _unscored(_OF_TEXT, reply, signature)
        case = Case(reply.text, context.facts, context.problem, rubric)
        return Score(
            value={metric.name: metric.function(case) for metric in _OF_TEXT},
            answer=reply.text,
            explanation=_checklist(reply, context, state.epoch, matcher),
            metadata={"signature": signature},
        )

    return score


@scorer(metrics={"*": [mean()]})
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
        trial = Trial.from_metadata(state.metadata)
        stored = state.store.get(RECORD)
        reference = Reply(**stored["reference"]) if stored else Reply("", error="none was stored")
        text, full = trial.context.restore_names(reply.text), reference.text if reference.ok else ""
        case = Case(text, trial.context.facts, trial.problem, Rubric(), full)
        texts = texts_of(case)
        vectors = await embed(model, texts)
        case = replace(case, vectors=dict(zip(texts, vectors, strict=True)))
        return Score(
            value={metric.name: metric.function(case) for metric in _OF_VECTORS},
            explanation=f"**Full-graph reference:** {_as_text(reference.text)}"
            if reference.ok
            else f"There is no full-graph reference: {_as_text(reference.reason)}.",
            metadata={"signature": signature, "embedding": [pack(vectors[0])]},
        )

    return score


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
