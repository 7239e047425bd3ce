"""The scorers. They read only what the sample holds, so a log can be rescored offline."""

import re
from math import nan

from inspect_ai.scorer import Score, Scorer, Target, mean, scorer
from inspect_ai.solver import TaskState

from whichfacts.core.context import Context
from whichfacts.core.encoders import DEFAULT_ENCODER, Encoder, distance
from whichfacts.core.prompts import plain
from whichfacts.core.text import is_short
from whichfacts.experiments.harness.embedding import embedder_for, pack
from whichfacts.experiments.harness.samples import Trial, stored_rubric
from whichfacts.metrics.lexical import (
    LEXICAL_METRICS,
    METRICS_VERSION,
    SEMANTIC_METRICS,
    Rubric,
    lexical_scores,
    recalled,
)
from whichfacts.subjects.journal import RECORD
from whichfacts.subjects.replies import Reply

_MARKUP = re.compile(r"[\\`*_\[\]<>$~|&#]")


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
            return _unscored(LEXICAL_METRICS, reply, signature)
        return Score(
            value=lexical_scores(reply.text, context.facts, context.problem, rubric),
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
            return _unscored(SEMANTIC_METRICS, reply, signature)
        trial = Trial.from_metadata(state.metadata)
        stored = state.store.get(RECORD)
        reference = Reply(**stored["reference"]) if stored else Reply("", error="none was stored")
        golds = [answer for answer in trial.problem.answers if not is_short(answer)]
        text = trial.context.restore_names(reply.text)
        own, full, *gold = await embedder_for(model).embed(
            [text, reference.text if reference.ok else text, *golds]
        )
        return Score(
            value={
                "d_sem": distance(own, full) if reference.ok else nan,
                "answer_sim": max((1 - distance(own, vector) for vector in gold), default=nan),
            },
            explanation=f"**Full-graph reference:** {_as_text(reference.text)}"
            if reference.ok
            else f"There is no full-graph reference: {_as_text(reference.reason)}.",
            metadata={"signature": signature, "embedding": [pack(own)]},
        )

    return score


def _unscored(metrics: tuple[str, ...], reply: Reply, signature: object) -> Score:
    return Score(
        value=dict.fromkeys(metrics, nan),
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
