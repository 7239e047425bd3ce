"""The lists in a reply, such as "English, French and German"."""

from collections.abc import Collection, Iterator

from whichfacts.metrics.meaning.tokens import FACTUAL, Token, Tokens

_ARTICLES = ("the", "a", "an")
_LIST_JOINTS = (",", "and", "or")


def lists_in(tokens: Tokens, asked: Collection[str]) -> list[list[range]]:
    """Each list of two or more phrases, as the places of its members among `tokens`."""
    found: list[list[range]] = []
    for phrase in _phrases(tokens, asked):
        before = found[-1][-1] if found else None
        if before and _adjoins(tokens, before, phrase) and not _closed(tokens, found[-1], phrase):
            found[-1].append(phrase)
        else:
            found.append([phrase])
    return [members for members in found if len(members) > 1]


def joints(tokens: Tokens, members: list[range]) -> list[str]:
    """What stands between each member and the next."""
    return [tokens[member.stop].joint for member in members[:-1]]


def _adjoins(tokens: Tokens, before: range, phrase: range) -> bool:
    between = tokens[before.stop : phrase.start]
    return tokens[before.stop].joint in _LIST_JOINTS and all(t.key in _ARTICLES for t in between)


def _closed(tokens: Tokens, members: list[range], phrase: range) -> bool:
    """Whether "and" has announced the last member, so that a comma starts something else."""
    said = joints(tokens, [*members, phrase])
    return said[-1] == "," and any(joint != "," for joint in said)


def _phrases(tokens: Tokens, asked: Collection[str]) -> Iterator[range]:
    """The runs of names and numbers, and those of words that the question did not supply."""

    def family(token: Token) -> str:
        if token.kind in FACTUAL:
            return "factual"
        return "word" if token.kind == "word" and token.key not in asked else ""

    start = 0
    while start < len(tokens):
        stop = reach = start + 1
        while family(tokens[start]) and reach < len(tokens) and not tokens[reach].joint:
            token = tokens[reach]
            counted = tokens[reach - 1].kind == "number" and token.kind == "word"
            if counted or family(token) == family(tokens[start]):
                stop = reach + 1
            elif token.key not in ("of", "the", "s"):
                break
            reach += 1
        if family(tokens[start]):
            yield range(start, stop)
        start = stop
