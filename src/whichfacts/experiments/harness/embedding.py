"""Embedding for concurrent samples: each distinct text once, in batches, off the event loop."""

import base64

import anyio
import numpy as np
from anyio.lowlevel import RunVar
from numpy.typing import NDArray

from whichfacts.core.encoders import Encoder


class Embedder:
    """Whoever holds the lock encodes every text that has been asked for since the last batch."""

    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self._vectors: dict[str, NDArray[np.float16]] = {}
        self._wanted: dict[str, None] = {}
        self._lock = anyio.Lock()

    async def embed(self, texts: list[str]) -> list[NDArray[np.float32]]:
        """Vectors at the half precision that logs hold, so that scores and reports agree."""
        if missing := [text for text in texts if text not in self._vectors]:
            self._wanted.update(dict.fromkeys(missing))
            async with self._lock:
                if any(text not in self._vectors for text in missing):
                    await self._encode_wanted()
        return [self._vectors[text].astype(np.float32) for text in texts]

    async def _encode_wanted(self) -> None:
        batch = list(self._wanted)
        vectors = await anyio.to_thread.run_sync(self._encoder.encode, batch)
        for text, vector in zip(batch, vectors.astype(np.float16), strict=True):
            self._vectors[text] = vector
            del self._wanted[text]


_embedders: RunVar[dict[str, Embedder]] = RunVar("whichfacts embedders")


def embedder_for(encoder: Encoder) -> Embedder:
    """The embedder that every task of the running eval shares."""
    embedders = _embedders.get(None) or {}
    _embedders.set(embedders)
    if encoder.name not in embedders:
        embedders[encoder.name] = Embedder(encoder)
    return embedders[encoder.name]


def pack(vector: NDArray[np.float32]) -> str:
    """A vector as base64 of little-endian half floats."""
    return base64.b64encode(vector.astype("<f2").tobytes()).decode()


def unpack(packed: str) -> NDArray[np.float32]:
    """The unit vector that `pack` wrote."""
    vector = np.frombuffer(base64.b64decode(packed), dtype="<f2").astype(np.float32)
    return np.asarray(vector / np.linalg.norm(vector), dtype=np.float32)
