"""Whether two texts put their shared words in an order that changes who does what to whom."""

from collections import Counter
from itertools import combinations

from whichfacts.core.text import stem
from whichfacts.metrics.meaning import lexicon
from whichfacts.metrics.meaning.enumerations import joints, lists_in
from whichfacts.metrics.meaning.tokens import FACTUAL, Tokens, keys

ORDER_KEYS = frozenset(map(stem, lexicon.ORDER_WORDS))

_MOST_CHECKED = 60  # distinct tokens; the check for a mirror image is cubic


def crossed(question: Tokens, one: Tokens, other: Tokens) -> bool:
    """Whether the order may matter. Moving the question's words, or a list's members, does not."""
    asked = keys(question)
    shared = keys(t for t in one if t.telling) & keys(t for t in other if t.telling)
    a, b = ([key for key in _in_order(question, text) if key in shared] for text in (one, other))
    if a != b and Counter(a) == Counter(b) and len(set(a)) < len(a):
        return True  # a repeated word has other neighbours
    a, b = list(dict.fromkeys(a)), list(dict.fromkeys(b))
    voices_differ = _is_passive(one, shared) != _is_passive(other, shared)
    if not voices_differ and [k for k in a if k not in asked] != [k for k in b if k not in asked]:
        return True
    if len(a) > _MOST_CHECKED:
        return a != b
    places = [b.index(key) for key in a]
    mirrored = any(x > y > z for x, y, z in combinations(places, 3))
    return mirrored != voices_differ


def _is_passive(tokens: Tokens, shared: frozenset[str]) -> bool:
    """Whether a "by" follows two shared words and comes before another."""
    said = [token.key for token in tokens if token.key in shared or token.key == "by"]
    return "by" in said[2:-1]


def _in_order(question: Tokens, tokens: Tokens) -> list[str]:
    """The telling keys, with each list of names sorted unless its order may be the answer."""
    row = list(tokens)
    for members in lists_in(tokens, keys(question)) if _takes_a_set(question, tokens) else ():
        start, stop = members[0].start, members[-1].stop
        parts = [tokens[member.start : member.stop] for member in members]
        named = all(part[0].kind == "name" for part in parts)
        counted = all(part[0].kind in FACTUAL for part in parts)
        # In "Ada hired Bo and Cy fired Di", the middle is no list.
        led = any(t.telling for t in tokens[:start] if t.clause == parts[0][0].clause)
        followed = any(t.telling for t in tokens[stop:] if t.clause == parts[-1][0].clause)
        if (named or (counted and "and" in joints(tokens, members))) and not (led and followed):
            ordered = [t for part in sorted(parts, key=lambda p: [t.key for t in p]) for t in part]
            row[start:stop] = ordered + [t for t in tokens[start:stop] if t not in ordered]
    return [token.key for token in row if token.telling]


def _takes_a_set(question: Tokens, tokens: Tokens) -> bool:
    """Whether an English question asks for one thing, and nothing speaks of an order."""
    return (
        any(token.raw.lower() in lexicon.QUESTION_WORDS for token in question)
        and all(token.joint != "and" for token in question)
        and not ORDER_KEYS & keys((*question, *(t for t in tokens if t.kind == "word")))
    )
