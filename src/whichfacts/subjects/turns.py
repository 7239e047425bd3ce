"""The order in which waiting requests reach a server."""

from bisect import bisect_left, insort
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from operator import itemgetter

import anyio

_PROMPT = itemgetter(0)


class Turns:
    """Lets `slots` requests run at once, and takes the rest in a circuit of their sorted prompts.

    Prompts that start alike then follow one another, while a server's prefix cache still holds
    that start. First come, first served would put a whole task between them.
    """

    def __init__(self, slots: float) -> None:
        self._free = slots
        self._waiting: list[tuple[str, anyio.Event]] = []
        self._last = ""

    @asynccontextmanager
    async def turn(self, prompt: str) -> AsyncIterator[None]:
        """Wait for a slot, and hold it."""
        ready = anyio.Event()
        if self._free:
            self._free -= 1
            ready.set()
        else:
            insort(self._waiting, (prompt, ready), key=_PROMPT)
        try:
            await ready.wait()
            yield
        finally:
            if ready.is_set():
                self._pass_on()
            else:
                self._waiting.remove((prompt, ready))

    def _pass_on(self) -> None:
        if not self._waiting:
            self._free += 1
            return
        following = bisect_left(self._waiting, self._last, key=_PROMPT) % len(self._waiting)
        self._last, ready = self._waiting.pop(following)
        ready.set()
