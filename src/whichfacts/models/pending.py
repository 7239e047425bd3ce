"""Batches that a provider still holds when a run ends. The next run collects them.

Inspect keeps a batch's id in memory alone, so it would submit the same requests, and pay, again.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from copy import copy
from functools import partial
from pathlib import Path
from typing import Any

import anyio

from whichfacts.models.inspect_internals import Batch, Batcher
from whichfacts.models.journal import Journal
from whichfacts.models.requests import http_status

_GONE = (403, 404)  # it has expired, or belongs to another account

_submit = Batcher.generate_for_request
_asking: ContextVar[tuple["Pending", str] | None] = ContextVar("whichfacts batch", default=None)


class Pending:
    """The batch of each submitted request, and its id there, kept beside the `replies`."""

    def __init__(self, replies: Path | None) -> None:
        self._journal = Journal(replies and replies.with_suffix(".batches.jsonl"))
        self._inherited = dict(self._journal.entries)
        self._keys: dict[int, str] = {}
        self._results: dict[str, dict[str, Any]] = {}
        self._locks: defaultdict[str, anyio.Lock] = defaultdict(anyio.Lock)
        # A provider makes its batcher within its first request, so only the class can be reached.
        Batcher.generate_for_request = _generate_for_request  # type: ignore[method-assign,assignment]

    @contextmanager
    def asking(self, key: str) -> Iterator[None]:
        """A block that obtains the reply to `key` and keeps it. If it fails, the batch stays."""
        token = _asking.set((self, key))
        try:
            yield
        finally:
            _asking.reset(token)
        if key in self._journal.entries:
            self._journal.put(key, None)

    async def response(self, key: str, batcher: Any, request: dict[str, Any]) -> Any:
        """The provider's response, from an earlier run's batch if that has a good one."""
        if key in self._inherited:
            batch, name = self._inherited[key]
            async with self._locks[batch]:
                if batch not in self._results:
                    self._results[batch] = await _collect(batcher, batch)
            del self._inherited[key]
            found = self._results[batch].pop(name, None)
            if found is not None and not isinstance(found, Exception):
                return found
        if "_create_batch" not in vars(batcher):
            batcher._create_batch = partial(self._create, batcher._create_batch)
        self._keys[id(request)] = key
        try:
            return await _submit(batcher, request)
        finally:
            del self._keys[id(request)]

    async def _create(self, create: Any, members: list[Any]) -> str:
        keys = [self._keys.get(id(member.request)) for member in members]
        with anyio.CancelScope(shield=True):  # Ctrl-C must not come between paying and noting it
            batch: str = await create(members)
        for key, member in zip(keys, members, strict=True):
            if key:
                self._journal.put(key, [batch, member.custom_id])
        return batch


async def _generate_for_request(batcher: Any, request: dict[str, Any]) -> Any:
    asking = _asking.get()
    if not asking:
        return await _submit(batcher, request)
    pending, key = asking
    return await pending.response(key, batcher, request)


async def _collect(batcher: Any, name: str) -> dict[str, Any]:
    """Wait for a batch, and give its results by id. One that failed or is gone has none."""
    batch: Any = Batch(name, {})
    reader = copy(batcher)
    reader._inflight_batches = {name: batch}  # a batcher takes a failed one out
    try:
        while reader._inflight_batches:
            ending = (await reader._check_batch(batch)).completion_info
            if ending is not None:
                return dict(await reader._handle_batch_result(batch, ending))
            await anyio.sleep(reader._tick)
    except Exception as error:
        if http_status(error) not in _GONE:
            raise
    return {}
