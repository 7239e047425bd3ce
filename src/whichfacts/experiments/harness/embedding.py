"""Small models for concurrent samples: each distinct input once, in batches, off the event loop."""

import base64
from collections.abc import Callable, Hashable, Iterable
from typing import Any, Generic, TypeVar

import anyio
import numpy as np
from anyio.lowlevel import RunVar
from numpy.typing import NDArray

from whichfacts.core.encoders import Encoder

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class Batcher(Generic[K, V]):
    """Whoever holds the lock computes everything that has been asked for since the last batch."""

    def __init__(self, compute: Callable[[list[K]], Iterable[V]]) -> None:
        self._compute = compute
        self._known: dict[K, V] = {}
        self._wanted: dict[K, None] = {}
        self._lock = anyio.Lock()

    async def get(self, keys: list[K]) -> list[V]:
        """The value of each of `keys`."""
        if missing := [key for key in keys if key not in self._known]:
            self._wanted.update(dict.fromkeys(missing))
            async with self._lock:
                if any(key not in self._known for key in missing):
                    await self._compute_wanted()
        return [self._known[key] for key in keys]

    async def _compute_wanted(self) -> None:
        batch = list(self._wanted)
        values = await anyio.to_thread.run_sync(self._compute, batch)
        for key, value in zip(batch, values, strict=True):
            self._known[key] = value
            del self._wanted[key]


_batchers: RunVar[dict[str, Batcher[Any, Any]]] = RunVar("whichfacts batchers")


def batcher_for(name: str, compute: Callable[[list[K]], Iterable[V]]) -> Batcher[K, V]:
    """The batcher of this name, which every task of the running eval shares."""
    batchers = _batchers.get(None) or {}
    _batchers.set(batchers)
    if name not in batchers:
        batchers[name] = Batcher(compute)
    return batchers[name]


async def embed(encoder: Encoder, texts: list[str]) -> list[NDArray[np.float32]]:
    """Vectors at the half precision that logs hold, so that scores and reports agree."""

    def encode(batch: list[str]) -> Iterable[NDArray[np.float16]]:
        return encoder.encode(batch).astype(np.float16)

    vectors = await batcher_for(f"encoder {encoder.name}", encode).get(texts)
    return [vector.astype(np.float32) for vector in vectors]


def pack(vector: NDArray[np.float32]) -> str:
    """A vector as base64 of little-endian half floats."""
    return base64.b64encode(vector.astype("<f2").tobytes()).decode()


def unpack(packed: str) -> NDArray[np.float32]:
    """The unit vector that `pack` wrote."""
    vector = np.frombuffer(base64.b64decode(packed), dtype="<f2").astype(np.float32)
    return np.asarray(vector / np.linalg.norm(vector), dtype=np.float32)
