"""Long replies in changing words, and studies of them in which pruning reverses or drops claims."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd

from whichfacts.core.claim import contradicts, share_kept
from whichfacts.core.facts import Fact, Problem
from whichfacts.core.trials import KEY, Trials
from whichfacts.metrics.alignment import compare_claims

PRUNED = "keep:order:1"


class Memo(NamedTuple):
    """For each sentence, its `wordings` and its reverse."""

    question: str
    wordings: list[list[str]]
    reverses: list[str]

    def written(self, rng, reverse=None, drop=0.0):
        """In words drawn at random, with one sentence reversed or each dropped by chance."""
        sentences = [rng.choice(own) for own in self.wordings]
        if reverse is not None:
            sentences[reverse] = self.reverses[reverse]
        return " ".join([own for own in sentences if rng.random() >= drop] or sentences[:1])


def _memo(block):
    question, *lines = block.splitlines()
    rows = [line.split("|") for line in lines]
    return Memo(question, [row[:-1] for row in rows], [row[-1] for row in rows])


MEMOS = list(map(_memo, Path(__file__).with_suffix(".txt").read_text("utf-8").split("\n\n")[1:]))


def compared(rng, memo):
    """A reference's claims, as each kind of reply has them."""
    reference = memo.written(rng)
    replies = {
        "identical": reference,
        "rerun": memo.written(rng),
        "reworded": memo.written(rng),
        "reversed": memo.written(rng, reverse=rng.randrange(len(memo.reverses))),
        "shortened": memo.written(rng, drop=0.2),
    }
    return {
        kind: (reply, compare_claims(memo.question, reference, reply))
        for kind, reply in replies.items()
    }


def trials_of(pairs):
    """A study of one replicate, from each problem's full and pruned reply with its claims."""
    rows, problems, claims = [], {}, {}
    for index, pair in enumerate(pairs):
        id_ = f"p{index:03}"
        problems[id_] = Problem(id_, f"Question {index}?", (Fact("a", "b", id_),))
        for condition, tokens, (reply, own) in zip(("full", PRUNED), (100, 10), pair, strict=True):
            key = "memos", id_, condition, 1
            claims[key] = own
            rows.append(
                dict(zip(KEY, key, strict=True))
                | {"status": "ok", "truncated": False, "shown": "", "output": f"{reply} ({id_})"}
                | {"n_facts": 1, "context_tokens": tokens, "prompt_hash": f"{condition} {id_}"}
                | {"claims_kept": share_kept(own), "contradicts": contradicts(own)}
            )
    table = pd.DataFrame(rows).assign(correct=float("nan")).sort_values(KEY, ignore_index=True)
    return Trials(table, problems, claims=claims)
