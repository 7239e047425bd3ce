"""Where, and how much of, a gold answer occurs in a reply, and whether the reply denies it."""

from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property, lru_cache
from string import digits

import regex

from whichfacts.metrics.meaning.stance import (
    is_adverse,
)
from whichfacts.metrics.meaning.tokens import (
    AUXILIARIES,
    FACTUAL,
    NEGATIONS,
    ORDER_KEYS,
    Token,
    Tokens,
    are_opposites,
    crossed,
    in_units_of,
    keys,
    negations,
    news,
    read,
)

_BRACKETED = regex.compile(r"\s*\([^()]*\)")
_ONE_ANSWER_WITH_OR = regex.compile(r"\p{Lu}\w* or \p{Lu}|\d.* or (?!\d)")  # "16 or older"
_YEAR = regex.compile(r"1\d{3}|20\d\d")
_DECIMAL = regex.compile(r"\d+\.\d+")
_SPELLING_LIKENESS = 0.8
_SHORTEST_MISSPELLED = 4
_LONGEST_TERM = 4
_NEGATION_REACH = 3
_SKIPPED = ("the", "a", "an", "is", "are", "was", "were", "be")
_VERSION_KEYS = frozenset(["version", "releas", "which"])
_TITLE = regex.compile(r"^(?:Dr|Mrs?|Ms|Prof|Sir|Dame)\.? (?=\p{Lu}\S* \p{Lu})")
_ONE_OF = regex.compile(
    r"^an? (?=(?:second|minute|hour|day|week|month|year|decade|century)$)", regex.I
)
_OTHER_PLACE = frozenset(["North", "South", "East", "West", "New"])  # West Virginia
_BOUND_SIDES = {"<": -1, "≤": -1, ">": 1, "≥": 1}


@dataclass(frozen=True)
class GoldMention:
    """A gold answer as a reply has it.

    Attributes:
        written: The tokens of the gold answer.
        gold: Those with content.
        wanted: Those of `gold` that the question did not give away.
        places: For each of `gold`, where the reply has it; nowhere if it does not.
        near: Those of `gold` that the reply has only in another spelling.
    """

    question: Tokens
    reply: Tokens
    written: Tokens
    gold: Tokens
    wanted: Tokens
    places: dict[Token, list[int]]
    near: frozenset[Token]

    @cached_property
    def asked(self) -> frozenset[str]:
        """The keys of the question."""
        return keys(self.question)

    @cached_property
    def stands(self) -> bool:
        """Whether the reply has some of the gold answer, and says nothing that undoes it."""
        return bool(self.recall) and not (self.denied or self._contradicted() or self._reordered())

    @cached_property
    def missing(self) -> list[Token]:
        """The wanted tokens that the reply lacks."""
        return [token for token in self.wanted if not self.places[token]]

    @cached_property
    def recall(self) -> float:
        """The share of the wanted tokens that the reply has."""
        return 1 - len(self.missing) / len(self.wanted)

    @cached_property
    def spans(self) -> list[range]:
        """The stretches of the reply that hold the most of the gold answer."""
        hits = {i for places in self.places.values() for i in places}
        runs: list[range] = []
        for i in sorted(hits):
            between = self.reply[runs[-1].stop : i] if runs else ()
            if runs and len(between) <= 2 and not any(map(_interrupts, between)):
                runs[-1] = range(runs[-1].start, i + 1)
            else:
                runs.append(range(i, i + 1))
        held = [sum(any(i in run for i in self.places[t]) for t in self.wanted) for run in runs]
        return [run for run, count in zip(runs, held, strict=True) if 0 < count == max(held)]

    @cached_property
    def whole(self) -> bool:
        """Whether the reply has every wanted token, as spelled and side by side."""
        return not self.near.intersection(self.wanted) and any(
            all(any(i in span for i in self.places[token]) for token in self.wanted)
            for span in self.spans
        )

    @cached_property
    def replaced(self) -> list[tuple[Token, Token]]:
        """Each missing token that has another in its place, with that one: Cluster *Maple*."""
        found = []
        spanned = set(range(len(self.reply))) if self.brief else set().union(*self.spans)
        for at, token in enumerate(self.gold):
            if self.places[token]:
                continue
            for step in (-1, 1):
                beside = self.gold[at + step] if 0 <= at + step < len(self.gold) else None
                for place in spanned.intersection(self.places[beside] if beside else ()):
                    other = self._neighbour(place, -step, token)
                    if other and _are_of_a_kind(token, other):
                        found.append((token, other))
        return found

    def _neighbour(self, place: int, step: int, lost: Token) -> Token | None:
        """The next token to one side of `place`, if it could stand for the token `lost`."""
        at = place + step
        while 0 <= at < len(self.reply) and self.reply[at].key in _SKIPPED:
            at += step
        if not 0 <= at < len(self.reply) or self.reply[at].clause != self.reply[place].clause:
            return None
        other = self.reply[at]
        # One of the question's words stands only for another of them: "raise or lower?"
        fits = (lost.key in self.asked) == (other.key in self.asked)
        return other if fits and news([other], keys(self.gold)) else None

    @property
    def brief(self) -> bool:
        """Whether the reply is little longer than the gold answer."""
        return len(news(self.reply, ())) <= 2 * len(self.gold) + 2

    def _reordered(self) -> bool:
        """Whether the gold answer relates things, and the reply turns them round."""
        if all(t.kind == "number" and not t.joint for t in self.written[1:]) and self.whole:
            runs = [[self.reply[i].key for i in s if self.reply[i].telling] for s in self.spans]
            if self.written[0].kind == "number" and [t.key for t in self.written] not in runs:
                return all(len(run) == len(self.written) for run in runs)  # 12/06/1961, or 3-1
        inner = self.written[1:-1]
        relates = ORDER_KEYS & self.asked - {"1"} or any(
            token.kind in ("word", "link", "symbol") for token in inner
        )
        things = sum(token.kind in FACTUAL for token in self.gold) > 1
        stated = things or bool(ORDER_KEYS & keys(inner))
        if not (relates and stated and self.brief):
            return False
        return crossed(self.question, self.written, self.reply)

    @cached_property
    def denied(self) -> bool:
        """Whether the reply negates every mention, or drops the gold answer's own negation."""
        if negations(self.gold):
            return not any(token.raw.lower() in NEGATIONS for token in self.reply)
        if negations(self.question):
            return False
        return bool(self.spans) and all(map(self._is_negated, self.spans))

    def _is_negated(self, span: range) -> bool:
        first, last = self.reply[span.start], self.reply[span.stop - 1]
        before = [t for t in self.reply[: span.start] if t.clause == first.clause]
        for i, token in enumerate(before):
            if i and before[i - 1].kind == "name" and before[i - 1].raw.lower() in AUXILIARIES:
                continue  # a title, such as "Can't Buy Me Love"
            if token.kind == "negation" and len(news(before[i:], self.asked)) < _NEGATION_REACH:
                # "Do not stop X" and "not until X" both affirm it.
                return not any(t.key == "until" or is_adverse(t) for t in before[i:])
        after = [t for t in self.reply[span.stop :] if t.clause == last.clause]
        for i, token in enumerate(after):
            # "X did not build it" denies X, where "X did not want the job at first" does not.
            if token.kind == "negation" and token.raw != "without":
                # In Japanese and Korean the negation comes last, after the rest of the verb.
                allowed = 1 if token.raw.isascii() else 1 + i
                return len(news(after, self.asked)) <= allowed
        return negations(self.reply[span.start : span.stop]) > 0

    def _contradicted(self) -> bool:
        """Whether the reply has another sign, symbol or bound, or an "un-", in a wanted place."""
        sides = {_BOUND_SIDES.get(token.key) for token in self.gold} - {None}
        theirs = {_BOUND_SIDES.get(self.reply[span.start - 1].key) for span in self.spans}
        if len(sides) == 1 and theirs and not theirs & {None, *sides}:
            return True
        leading = [self.reply[s.start - 1].raw for s in self.spans if not self.reply[s.start].joint]
        if leading and len(leading) == len(self.spans) and _OTHER_PLACE.issuperset(leading):
            return self.gold[0].kind == "name" and not self.missing
        versioned = _VERSION_KEYS & (self.asked | keys(self.reply)) or len(self.written) > 1
        if versioned and self.has_other_digits:
            return True
        said = {token.raw.lower() for token in self.reply}
        return any(
            are_opposites(token.raw.lower(), word) for token in self.missing for word in said
        ) or any(token.kind == other.kind == "symbol" for token, other in self.replaced)

    @property
    def has_other_digits(self) -> bool:
        """Whether 3.1 stands for 3.10. They are one amount, but not one version."""
        last = self.written[-1]
        said = {self.reply[i].raw for i in self.places.get(last, ())}
        decimals = all(_DECIMAL.fullmatch(number) for number in (last.raw, *said))
        return decimals and bool(said) and last.raw not in said


def mentions(question: str, reply: str, answer: str) -> Iterator[GoldMention]:
    """`answer` in `reply`: as written, without its brackets, and as each of its "or"s."""
    asked = read(question)
    given = keys(asked)
    for written in _forms(answer):
        gold = _with_content(written)
        said = in_units_of(read(reply), gold)
        wanted = tuple(token for token in gold if token.key not in given) or gold
        exact = _places(said)
        places = {token: _exactly(token, said, exact) for token in gold}
        near = {t: _nearly(t, gold, said, given) for t in wanted if not places[t]}
        found = frozenset(token for token, at in near.items() if at)
        yield GoldMention(asked, said, written, gold, wanted, places | near, found)


@lru_cache(maxsize=16_384)
def _forms(answer: str) -> tuple[Tokens, ...]:
    answer = _ONE_OF.sub("1 ", _TITLE.sub("", answer))
    plain = _BRACKETED.sub("", answer)
    options = [] if _ONE_ANSWER_WITH_OR.search(plain) else plain.split(" or ")
    forms = map(read, dict.fromkeys((answer, plain, *options)))
    return tuple(form for form in forms if form)


def _are_of_a_kind(one: Token, other: Token) -> bool:
    """A number takes the place of a number, or of a letter that may be one: Henry V."""
    return (one.kind == "number") == (other.kind == "number") or other.raw in ("V", "X")


def _interrupts(token: Token) -> bool:
    return token.telling and token.kind != "link"


def _with_content(tokens: Tokens) -> Tokens:
    """In a short answer, such as "information theory", an aside is content too."""
    left_out = ("filler", "link", "aside") if len(tokens) > _LONGEST_TERM else ("filler", "link")
    return tuple(token for token in tokens if token.kind not in left_out) or tokens


@lru_cache(maxsize=1024)
def _places(tokens: Tokens) -> dict[str, list[int]]:
    places: dict[str, list[int]] = {}
    for i, token in enumerate(tokens):
        places.setdefault(token.key, []).append(i)
    return places


def _exactly(token: Token, reply: Tokens, places: dict[str, list[int]]) -> list[int]:
    found = places.get(token.key, [])
    return [i for i in found if reply[i].telling] if token.key == "a" else found


def _nearly(token: Token, gold: Tokens, reply: Tokens, given: frozenset[str]) -> list[int]:
    """Where `reply` has `token` misspelled, shortened, or run together with its neighbour."""
    if not token.key.isalpha():
        dated = _YEAR.fullmatch(token.raw) and given & {"when", "year", "date"}
        # No year has five digits, so the last is the mark of a footnote.
        return [i for i, other in enumerate(reply) if dated and other.raw[:-1] == token.raw]
    word, at = token.raw.lower(), gold.index(token)
    joined = {"".join(t.raw for t in gold[i : i + 2]).lower() for i in (max(at - 1, 0), at)}
    names = [t for t in gold if t.kind != "number"]
    if len(names) > 1:
        joined.add("".join(t.raw[0] for t in names).lower())
    found = []
    for i, other in enumerate(reply):
        if other.key in given or not other.telling:
            continue
        theirs = other.raw.lower()
        following = "".join(t.raw for t in reply[i : i + 2]).lower()
        # With no other word to go by, two letters more make another name: Niger, Nigeria.
        close = theirs[0] == word[0] and (
            len(gold) > 1 or len(theirs.rstrip(digits)) - len(word) in (-1, 0, 1)
        )
        close |= len(gold) > 1 and (theirs[1:] == word or theirs == word[1:])  # Yelena, Elena
        run_together = theirs in joined or following == word or _ends_in(other.raw, token.raw)
        if run_together or (close and are_alike(word, theirs)):
            found.append(i)
        elif token.raw.isupper() and other.raw[0] == token.raw[0] and other.kind == "name":
            initials = "".join(t.raw[0] for t in reply[i : i + 2 * len(word)] if t.telling)
            if initials.startswith(token.raw) and len(gold) + len(word) > 2:
                found.append(i)
    return found


def _ends_in(word: str, name: str) -> bool:
    """Whether a space was lost before `name`, as in text copied from a page."""
    return len(name) >= _SHORTEST_MISSPELLED and name.istitle() and word.endswith(name)


@lru_cache(maxsize=65_536)
def are_alike(word: str, other: str) -> bool:
    """Whether one may be the other misspelled, or with something run on to its end."""
    shorter, longer = sorted((word, other), key=len)
    if len(shorter) < _SHORTEST_MISSPELLED or are_opposites(word, other):
        return False
    if longer.startswith(shorter):
        return True
    return word.isalpha() and SequenceMatcher(None, word, other).ratio() >= _SPELLING_LIKENESS
