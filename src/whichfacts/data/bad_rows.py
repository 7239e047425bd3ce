"""What becomes of a row that cannot be read."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from whichfacts.core.errors import InputError

_NAMED = 10


class BadRow(InputError):
    """A fault of one row, without which the rest of its file can be read."""


@dataclass
class BadRows:
    """The bad rows of a run. The first stops it, unless they are to be skipped.

    Attributes:
        skip: None for a command that has no such flag.
        skipped: The fault of each, which counts once although its file be read twice.
    """

    skip: bool | None = None
    skipped: dict[str, None] = field(default_factory=dict)

    def meet(self, fault: BadRow) -> None:
        """Count a row as skipped, or stop."""
        if not self.skip:
            hint = " With --skip-bad-rows it is left out." if self.skip is False else ""
            raise InputError(f"{fault}{hint}") from None
        self.skipped[str(fault)] = None

    @contextmanager
    def row(self) -> Iterator[None]:
        """Meets the `BadRow` that the reading of one row raises."""
        try:
            yield
        except BadRow as fault:
            self.meet(fault)

    @property
    def notes(self) -> list[str]:
        """How many were skipped, and the first of them."""
        faults = list(self.skipped)
        which = f"The first {_NAMED} follow." if len(faults) > _NAMED else ""
        named = [f"Skipped {fault}" for fault in faults[:_NAMED]]
        return [f"Bad rows skipped: {len(faults):,}. {which}".strip(), *named] if faults else []
