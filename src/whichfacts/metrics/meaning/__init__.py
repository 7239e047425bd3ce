"""What a reply says: the one notion of "the same" behind correctness, budgets and `explain`.

An outcome is `same`, `different` or `unsure`, and `unsure` never supports a verdict.

`quantities` and `tokens` read a text, and `stance` tells where it stands. `mentions` and
`correctness` hold a reply against a gold answer, `sameness` against another reply, and `entailment`
takes what words leave open. To have a problem's replies decided, use `metrics.referee`.
"""

from whichfacts.metrics.meaning.correctness import (
    Attempt,
    answer_match,
    answer_set_f1,
    grade,
    grade_all,
)
from whichfacts.metrics.meaning.sameness import ReplyPair, Sameness, compare, compare_all
from whichfacts.metrics.meaning.stance import declines

__all__ = [
    "Attempt",
    "ReplyPair",
    "Sameness",
    "answer_match",
    "answer_set_f1",
    "compare",
    "compare_all",
    "declines",
    "grade",
    "grade_all",
]
