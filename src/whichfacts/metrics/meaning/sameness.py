"""Whether two replies to a question say the same, as far as their words tell.

Every rule that says `same` names the differences that it lets pass, so a difference that no rule
foresaw is never `same` by words.
"""

from functools import lru_cache
from itertools import pairwise, product
from typing import Literal, NamedTuple

from whichfacts.core.text import stem
from whichfacts.metrics.meaning.stance import (
    NO,
    QUALIFIERS,
    YES,
    declines,
    final_text,
    is_closed,
    is_endorsement,
    is_rejected,
    only_declines,
    speak_against,
    stance,
)
from whichfacts.metrics.meaning.tokens import (
    FACTUAL,
    ORDER_KEYS,
    Token,
    Tokens,
    are_opposites,
    crossed,
    in_units_of,
    keys,
    lists_in,
    negations,
    news,
    read,
)

Sameness = Literal["same", "different", "unsure"]

_LONGEST_NAME = 4


class ReplyPair(NamedTuple):
    """Two replies to a question.

    Attributes:
        names: The entities of the problem's graph. With them "walnut" is known to be a name, and
            so to differ from "violin", though it has no capital.
    """

    question: str
    one: str
    other: str
    names: tuple[str, ...] = ()


class _Side(NamedTuple):
    """A reply beside another: all its tokens, the telling ones, and those that only it has."""

    tokens: Tokens
    telling: list[Token]
    own: list[Token]


def as_compared(pair: ReplyPair) -> ReplyPair:
    """In one order, and without reasoning and citations unless a reply has nothing else."""
    texts = (final_text(pair.question, text).strip() or text for text in (pair.one, pair.other))
    one, other = sorted(texts)
    return pair._replace(one=one, other=other)


@lru_cache(maxsize=65_536)
def compare(pair: ReplyPair) -> Sameness | None:
    """The outcome for a pair from `as_compared`.

    None where it takes the entailment model, and `unsure` where that would be fooled.
    """
    question, one, other, names = pair
    if one.split() == other.split() or all(only_declines(question, r) for r in (one, other)):
        return "same"
    if declines(question, one) != declines(question, other):
        return "different"
    outcome = _by_stance(question, one, other)
    if outcome:
        return outcome

    asked = keys(read(question))
    first, second = _with_names(read(one), names), _with_names(read(other), names)
    second = in_units_of(second, first)
    a, b = _side(first, second), _side(second, first)
    if _rejects(a, b, question) or _rejects(b, a, question):
        return "different"
    if _reversed(a, b) or _lists_more(a, b, asked) or _lists_more(b, a, asked):
        return "different"
    if _names_more(a, b, names) or _names_more(b, a, names):
        return "different"
    if "who" in asked:
        a, b = _without_given_names(a, b), _without_given_names(b, a)
    outcome = _by_names_and_numbers(a, b, asked)
    if outcome:
        return outcome
    if crossed(read(question), first, second):
        return "different" if len(a.telling) == len(b.telling) and not a.own else "unsure"
    if _only_repeats_more(a, b, asked) or _only_repeats_more(b, a, asked):
        return "same"
    return None if a.telling and b.telling else "unsure"


def compare_sentences(one: str, other: str, names: tuple[str, ...] = ()) -> Sameness:
    """`different` only if one sentence is the other turned round; `same` if it only adds fillers.

    Unlike an answer, a sentence that says more or less than another does not differ from it.
    """
    first, second = _with_names(read(one), names), _with_names(read(other), names)
    second = in_units_of(second, first)
    a, b = _side(first, second), _side(second, first)
    own_a, own_b = news(a.own, ()), news(b.own, ())
    if negations(a.telling) != negations(b.telling):
        return "unsure" if own_a or own_b else "different"
    if not (own_a or own_b):
        if [token.key for token in a.telling] == [token.key for token in b.telling]:
            return "same"
        return "different" if _swapped(first, second) else "unsure"
    if len(own_a) == len(own_b) == 1 and _reversed(a, b):
        return "different"
    kinds = {token.kind for token in (*own_a, *own_b)}
    exchanged = len(kinds) == 1 and kinds <= set(FACTUAL) and _replaced(own_a, a, b)
    abbreviated = _abbreviates(own_a, b) or _abbreviates(own_b, a)
    return "different" if exchanged and not abbreviated else "unsure"


def only_says_less(whole: str, part: str) -> bool:
    """Whether `part` is `whole` with words left out, of which none turned the rest round."""
    first, second = ([token for token in read(text) if token.telling] for text in (whole, part))
    remaining = iter(token.key for token in first)
    if not all(token.key in remaining for token in second):
        return False
    kept = keys(second)
    left_out = [token for token in first if token.key not in kept]
    return negations(first) == negations(second) and not speak_against(left_out)


def _swapped(one: Tokens, other: Tokens) -> bool:
    """Whether two things change places about a word that stays: "Ada hired Bo", "Bo hired Ada"."""
    if len(one) != len(other):
        return False
    moved = [i for i, token in enumerate(one) if token.key != other[i].key]
    between = range(moved[0] + 1, moved[-1] + 1)
    if any(tokens[i].joint for i in between for tokens in (one, other)):
        return False
    return any(one[i].telling for i in between if i not in moved)


def _by_stance(question: str, one: str, other: str) -> Sameness | None:
    stances = {stance(question, one), stance(question, other)}
    if None in stances:
        return None
    if len(stances) == 2:
        return "different"
    asked = keys(read(question)) | {stem(word) for word in YES | NO}
    bare = [not news(read(reply), asked) for reply in (one, other)]
    qualified = any(token.raw.lower() in QUALIFIERS for token in read(f"{one} {other}"))
    return "same" if any(bare) and is_closed(question) and not qualified else None


@lru_cache(maxsize=1024)
def _name_keys(names: tuple[str, ...]) -> tuple[frozenset[str], ...]:
    spelled = (keys(t for t in read(name) if t.kind not in ("filler", "link")) for name in names)
    return tuple({name for name in spelled if 0 < len(name) <= _LONGEST_NAME})


@lru_cache(maxsize=16_384)
def _with_names(tokens: Tokens, names: tuple[str, ...]) -> Tokens:
    """`tokens`, of which those that spell one of `names` in full are marked as names."""
    said = keys(tokens)
    named = frozenset[str]().union(*(name for name in _name_keys(names) if name <= said))
    return tuple(
        t._replace(kind="name") if t.kind == "word" and t.key in named else t for t in tokens
    )


def _side(tokens: Tokens, others: Tokens) -> _Side:
    telling = [token for token in tokens if token.telling]
    theirs = keys(token for token in others if token.telling)
    return _Side(tokens, telling, [token for token in telling if token.key not in theirs])


def _reversed(a: _Side, b: _Side) -> bool:
    """Whether one reply is the other with a "not" or an "un-"."""
    own_a, own_b = news(a.own, ()), news(b.own, ())
    if negations(a.telling) != negations(b.telling):
        plain, negated = sorted((a, b), key=lambda side: negations(side.telling))
        # "X, not Y" denies only what the other reply never said.
        denied = {t.clause for t in negated.telling if t.kind == "negation"}
        about = [t for t in news(negated.telling, ()) if t.clause in denied]
        elsewhere = bool(about) and all(token in negated.own for token in about)
        return not elsewhere and not news(plain.own, ())
    return any(are_opposites(x.raw.lower(), y.raw.lower()) for x, y in product(own_a, own_b))


def _rejects(side: _Side, other: _Side, question: str) -> bool:
    """Whether `side` turns down the very thing that `other` puts forward: "Avoid X", "Take X"."""
    asked = read(question)
    if speak_against((*asked, *other.telling)):
        return False
    if not all(map(is_endorsement, news(other.own, keys(asked)))):
        return False
    offered = keys(news(other.telling, keys(asked)))
    return any(
        is_rejected(side.tokens, range(i, i + 1))
        for i, token in enumerate(side.tokens)
        if token.key in offered
    )


def _lists_more(more: _Side, less: _Side, asked: frozenset[str]) -> bool:
    """Whether `more` adds a member to a list that `less` has no substitute for."""
    if news(less.own, asked):
        return False
    for listing in lists_in(more.tokens, asked):
        added = [all(t in more.own for t in phrase if t.telling) for phrase in listing.phrases]
        # After a lone comma it may be an apposition: "Paris, France".
        if any(added) and not all(added) and listing.joints != [","]:
            return True
    return False


def _names_more(more: _Side, less: _Side, names: tuple[str, ...]) -> bool:
    """Whether `more` is nothing but names, and one of the graph's is missing from `less`."""
    if less.own or any(token.kind not in FACTUAL for token in more.tokens):
        return False
    return any(name <= keys(more.own) for name in _name_keys(names))


def _by_names_and_numbers(a: _Side, b: _Side, asked: frozenset[str]) -> Sameness | None:
    """What follows when a reply has a name, number or symbol that the other lacks."""
    shared = bool(keys(news(a.telling, asked)) & keys(b.telling))
    # Where nothing new is shared, the answer may be one of the question's own options.
    given = asked if shared else frozenset()
    own_a, own_b = ([t for t in news(side.own, given) if t.kind in FACTUAL] for side in (a, b))
    if _abbreviates(own_a, b) or _abbreviates(own_b, a):
        return "unsure" if len(own_a) > 1 and len(own_b) > 1 else None
    if {token.kind for token in own_a} & {token.kind for token in own_b}:
        return "different"
    if not news(own_a + own_b, asked):
        return None
    if not shared or any(token.kind == "symbol" for token in own_a + own_b):
        return "different"
    return "different" if _replaced(own_a, a, b) or _replaced(own_b, b, a) else "unsure"


def _abbreviates(own: list[Token], other: _Side) -> bool:
    """Whether all of `own` are the initials of names in `other`."""
    initials = "".join(token.key[0] for token in other.own if token.kind == "name")
    return bool(own) and all(t.raw.isupper() and t.raw.lower() in initials for t in own)


def _replaced(own: list[Token], side: _Side, other: _Side) -> bool:
    """Whether `other` has a word of its own in the very place of one of `own`."""

    def places(reply: _Side, wanted: list[Token]) -> set[tuple[str, str]]:
        found, before, inside = set(), "", False
        for token in reply.telling:
            if token in reply.own:
                inside |= token in wanted
                continue
            if inside:
                found.add((before, token.key))
            before, inside = token.key, False
        return found | {(before, "")} if inside else found

    words = [token for token in other.own if token.kind != "link"]
    return bool(places(side, own) & places(other, words))


def _without_given_names(side: _Side, other: _Side) -> _Side:
    """`side`, less the names that lead up to a surname which `other` has with none before it."""
    if any(token.kind == "name" for token in other.own):
        return side
    own = list(side.own)
    for after, token in pairwise(reversed(side.tokens)):
        leads_up = token.kind == after.kind == "name" and not after.joint and after not in own
        if leads_up and token in own:
            own.remove(token)
    return side._replace(own=own)


def _only_repeats_more(more: _Side, less: _Side, asked: frozenset[str]) -> bool:
    """Whether `more` is `less` with nothing added but links and words of the question."""
    choices = [sum(token.joint == "or" for token in side.tokens) for side in (more, less)]
    if less.own or not less.telling or choices[0] != choices[1]:
        return False
    if negations(more.telling) != negations(less.telling):
        return False
    repeated = [token for token in more.own if token.kind != "link"]
    if keys(repeated) & ORDER_KEYS - {"1"}:
        return False
    return not repeated or (keys(repeated) <= asked and bool(news(less.telling, asked)))
