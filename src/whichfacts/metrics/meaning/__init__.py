"""What a reply says, as far as its words tell. To have a reply decided, use `metrics.referee`.

An outcome is `same`, `different` or `unsure`, and `unsure` never supports a verdict.

`quantities` and `tokens` read a text, and `stance` tells where it stands. `choices`, `mentions`,
`hedges` and `correctness` hold a reply against a gold answer, and `sameness` against another reply.
"""

from whichfacts.metrics.meaning.correctness import Attempt, answer_match, answer_set_f1
from whichfacts.metrics.meaning.sameness import ReplyPair, Sameness
from whichfacts.metrics.meaning.stance import declines

__all__ = ["Attempt", "ReplyPair", "Sameness", "answer_match", "answer_set_f1", "declines"]
