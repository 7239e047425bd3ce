"""Hashes and random generators that are the same in every process and on every machine."""

import hashlib
import json
import random


def digest(*parts: object) -> str:
    """Twenty hex digits that identify JSON-like `parts`."""
    text = json.dumps(parts, sort_keys=True, separators=(",", ":"), default=repr)
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def rng_for(*parts: object) -> random.Random:
    """A generator that depends on `parts` alone."""
    return random.Random(digest(*parts))
