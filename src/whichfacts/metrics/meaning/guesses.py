"""Replies that mention a gold answer without committing to it."""

from collections.abc import Sequence

from whichfacts.metrics.meaning.enumerations import joints, lists_in
from whichfacts.metrics.meaning.gold_mentions import Mention
from whichfacts.metrics.meaning.tokens import Tokens, keys, news

_ALIAS_KEYS = frozenset(["call", "known", "also"])
_PLACE_KEYS = frozenset(["where", "citi", "town", "locat", "place"])
_MOST_OF_A_SENTENCE = 0.6


def is_a_guess(best: Mention, stated: Sequence[Mention]) -> bool:
    """Whether `best` occurs only in lists of candidates, too many of which are not `stated`."""
    right = {i for mention in stated for places in mention.places.values() for i in places}
    reply, asked = best.reply, keys(best.question)

    def hedges(members: list[range]) -> bool:
        hits = sum(not right.isdisjoint(member) for member in members)
        between, lead = joints(reply, members), keys(reply[: members[0].start][-2:])
        if between[-1] == "or":
            return hits < len(members) and not lead & _ALIAS_KEYS
        # Commas alone may narrow down one place: "in Edgehill, Warwickshire, England".
        one_place = "and" not in between and (asked & _PLACE_KEYS or lead & {"in", "at"})
        return 2 * hits < len(members) and not one_place

    lists = [
        range(members[0].start, members[-1].stop)
        for members in lists_in(reply, asked)
        if hedges(members) and _is_the_point(reply, members, asked)
    ]
    return all(any(span.start in listed for listed in lists) for span in best.spans)


def _is_the_point(reply: Tokens, members: list[range], asked: frozenset[str]) -> bool:
    """Whether a list is most of the first sentence, or of the reply: no passing description."""
    first, last = members[0].start, members[-1].stop
    breaks = [i for i, token in enumerate(reply) if token.joint == "sentence"]
    start = max((i for i in breaks if i <= first), default=0)
    stop = min((i for i in breaks if i >= last), default=len(reply))
    listed, said = (len(news(reply[a:b], asked)) for a, b in ((first, last), (start, stop)))
    leads = start == 0 or listed >= _MOST_OF_A_SENTENCE * len(news(reply, asked))
    return leads and listed >= _MOST_OF_A_SENTENCE * said


def takes_other_option(mention: Mention) -> bool:
    """Whether the question offers "A or B", and the reply leads with the one that is not gold."""
    gold = keys(mention.gold)
    for members in lists_in(mention.question, ()):
        options = [keys(mention.question[m.start : m.stop]) for m in members]
        if "or" in joints(mention.question, members) and any(gold & option for option in options):
            right = frozenset[str]().union(*(option for option in options if gold & option))
            wrong = frozenset[str]().union(*options) - right
            first = next((t.key for t in mention.reply if t.key in gold | wrong), None)
            return first in wrong
    return False
