"""A sentence of a long answer, and what another reply does with it."""

from math import nan
from statistics import fmean
from typing import NamedTuple


class Claim(NamedTuple):
    """None stands for what cannot be told.

    Attributes:
        kept: How much of it the reply says, from 0 to 1.
        against: The reply's sentence that contradicts it, if that is known.
    """

    text: str
    kept: float | None
    contradicted: bool | None = False
    against: str = ""

    @property
    def is_kept(self) -> bool:
        """Whether the reply has most of it."""
        return self.kept is not None and self.kept > 0.5


Claims = tuple[Claim, ...]


def share_kept(claims: Claims) -> float:
    """The metric `claims_kept`. It is NaN if there is no claim, or one cannot be told."""
    kept = [nan if claim.kept is None else claim.kept for claim in claims]
    return fmean(kept) if kept else nan


def contradicts(claims: Claims) -> float:
    """1 if any claim is contradicted, 0 if it is known that none is, and otherwise NaN."""
    found = {claim.contradicted for claim in claims}
    if True in found:
        return 1.0
    return 0.0 if found == {False} else nan
