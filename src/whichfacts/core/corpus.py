"""A loaded set of problems, with where it came from."""

from bisect import bisect
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from whichfacts.core.domain import Domain
from whichfacts.core.facts import Problem
from whichfacts.core.hashing import digest


@dataclass(frozen=True, eq=False)
class Corpus:
    """Problems with distinct ids, and their domain.

    Attributes:
        origin: `source` and, where they apply, `revision`, `split`, `graph`, `extract` and
            `authorship`.
        notes: What a user should be told about the loading, such as questions without facts.
        seeded_by_id: Whether a selector's chance depends on a problem's id, as in a study whose
            logs are of format 1, rather than on its question, which is all that `prune` has.
    """

    problems: tuple[Problem, ...]
    domain: Domain
    origin: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    seeded_by_id: bool = False

    @cached_property
    def content_hash(self) -> str:
        """Identifies the problems, whatever their order and the format of their file."""
        return digest(sorted(digest(problem.identity()) for problem in self.problems))

    def donors(self, problem_id: str) -> Iterator[Problem]:
        """The other problems, in the order in which `problem_id` borrows facts from them.

        Problems stand on a ring by the hash of their id, so row order plays no part, and a new
        problem changes the first donor of one other problem only.
        """
        ring = self._ring
        start = bisect(ring, digest(problem_id), key=lambda entry: entry[0])
        onward = (ring[(start + step) % len(ring)][1] for step in range(len(ring)))
        return (problem for problem in onward if problem.id != problem_id)

    @cached_property
    def _ring(self) -> list[tuple[str, Problem]]:
        return sorted(((digest(p.id), p) for p in self.problems), key=lambda entry: entry[0])
