"""Where, and how much of, a gold answer occurs in a reply, and whether the reply stands by it.

`mentions` finds it. A reply may still only guess (`is_a_guess`), take the other side
(`takes_other_option`), reject it (`is_turned_down`), or leave it in doubt (`wavers`).
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property, lru_cache
from itertools import groupby, takewhile
from string import digits
from typing import NamedTuple

import regex

from whichfacts.metrics.meaning.stance import (
    PASSED_OVER,
    is_adverse,
    is_endorsement,
    is_passed_over,
    is_rejected,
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
    joints,
    keys,
    lists_in,
    news,
    read,
    word_set,
)

_BRACKETED = regex.compile(r"\s*\([^()]*\)")
_ONE_ANSWER_WITH_OR = regex.compile(r"\p{Lu}\w* or \p{Lu}|\d.* or (?!\d)")  # "16 or older"
_YEAR = regex.compile(r"1\d{3}|20\d\d")
_SPELLING_LIKENESS = 0.8
_SHORTEST_MISSPELLED = 4
_LONGEST_TERM = 4
_NEGATION_REACH = 3
_SKIPPED = ("the", "a", "an", "is", "are", "was", "were", "be")
_VERSION_KEYS = frozenset(["version", "releas"])
_OTHER_PLACE = frozenset(["North", "South", "East", "West", "New"])  # West Virginia
_BOUND_SIDES = {"<": -1, "≤": -1, ">": 1, "≥": 1}

_ALIAS_KEYS = frozenset(["call", "known", "also"])
_ADVICE_KEYS = frozenset(["should", "recommend", "advis", "advic", "best", "prescrib"])
_PLACE_KEYS = frozenset(["where", "citi", "town", "locat", "place"])
_DESCRIBING = frozenset(["a", "an", "in", "on", "at", "of", "also", "he", "she", "his", "her"])
_MOST_OF_A_SENTENCE = 0.6
_FEW = 3
_CORRECTIONS = word_set("instead rather actually correction wait oops sorry really now nowadays")
_TURNS = _CORRECTIONS | word_set(
    "but however though although yet so hence therefore thus today maybe"
)
"""After one of these, a reply may settle on something else."""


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
        spanned = {
            i for span in ([range(len(self.reply))] if self.brief else self.spans) for i in span
        }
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
        asked, other = keys(self.question), self.reply[at]
        # One of the question's words stands only for another of them: "raise or lower?"
        fits = (lost.key in asked) == (other.key in asked)
        return other if fits and news([other], keys(self.gold)) else None

    @property
    def brief(self) -> bool:
        """Whether the reply is little longer than the gold answer."""
        return len(news(self.reply, ())) <= 2 * len(self.gold) + 2

    @cached_property
    def reordered(self) -> bool:
        """Whether the gold answer relates things, and the reply turns them round."""
        inner = self.written[1:-1]
        relates = ORDER_KEYS & keys(self.question) - {"1"} or any(
            token.kind in ("word", "link", "symbol") for token in inner
        )
        things = sum(token.kind in FACTUAL for token in self.gold) > 1
        stated = things or bool(ORDER_KEYS & keys(inner))
        return bool(relates and stated and self.brief) and crossed(
            self.question, self.written, self.reply
        )

    @cached_property
    def denied(self) -> bool:
        """Whether the reply negates every mention, or drops the gold answer's own negation."""
        if any(token.kind == "negation" for token in self.gold):
            return not any(token.raw.lower() in NEGATIONS for token in self.reply)
        if any(token.kind == "negation" for token in self.question):
            return False
        return bool(self.spans) and all(map(self._is_negated, self.spans))

    def _is_negated(self, span: range) -> bool:
        first, last = self.reply[span.start], self.reply[span.stop - 1]
        asked = keys(self.question)
        before = [t for t in self.reply[: span.start] if t.clause == first.clause]
        for i, token in enumerate(before):
            if i and before[i - 1].kind == "name" and before[i - 1].raw.lower() in AUXILIARIES:
                continue  # a title, such as "Can't Buy Me Love"
            if token.kind == "negation" and len(news(before[i:], asked)) < _NEGATION_REACH:
                # "Do not stop X" and "not until X" both affirm it.
                return not any(t.key == "until" or is_adverse(t) for t in before[i:])
        after = [t for t in self.reply[span.stop :] if t.clause == last.clause]
        for i, token in enumerate(after):
            # "X did not build it" denies X, where "X did not want the job at first" does not.
            if token.kind == "negation" and token.raw != "without":
                # In Japanese and Korean the negation comes last, after the rest of the verb.
                allowed = 1 if token.raw.isascii() else 1 + i
                return len(news(after, asked)) <= allowed
        return any(token.kind == "negation" for token in self.reply[span.start : span.stop])

    @cached_property
    def contradicted(self) -> bool:
        """Whether the reply has another sign, symbol or bound, or an "un-", in a wanted place."""
        sides = {_BOUND_SIDES.get(token.key) for token in self.gold} - {None}
        theirs = {_BOUND_SIDES.get(self.reply[span.start - 1].key) for span in self.spans}
        if len(sides) == 1 and theirs and not theirs & {None, *sides}:
            return True
        leading = [self.reply[s.start - 1].raw for s in self.spans if not self.reply[s.start].joint]
        if leading and len(leading) == len(self.spans) and _OTHER_PLACE.issuperset(leading):
            return self.gold[0].kind == "name" and not self.missing
        if self._has_other_version():
            return True
        said = {token.raw.lower() for token in self.reply}
        return any(
            are_opposites(token.raw.lower(), word) for token in self.missing for word in said
        ) or any(token.kind == other.kind == "symbol" for token, other in self.replaced)

    def _has_other_version(self) -> bool:
        """As amounts 3.1 and 3.10 are equal, but not as versions: Python 3.1, "which release?"."""
        asked = keys(self.question)
        versioned = bool(asked & _VERSION_KEYS) or "which" in asked or self.gold[0].kind == "name"
        return versioned and any(
            token is self.written[-1]
            and "." in self.reply[i].raw
            and self.reply[i].raw != token.raw
            for token in self.gold
            if token.kind == "number" and "." in token.raw
            for i in self.places[token]
        )


def mentions(question: str, reply: str, answer: str) -> Iterator[GoldMention]:
    """`answer` in `reply`: as written, without its brackets, and as each of its "or"s."""
    asked = read(question)
    for written in _forms(answer):
        gold = _with_content(written)
        said = in_units_of(read(reply), gold)
        given = keys(asked)
        wanted = tuple(token for token in gold if token.key not in given) or gold
        exact = _places(said)
        places = {token: _exactly(token, said, exact) for token in gold}
        near = {t: _nearly(t, gold, said, given) for t in wanted if not places[t]}
        found = frozenset(token for token, at in near.items() if at)
        yield GoldMention(asked, said, written, gold, wanted, places | near, found)


@lru_cache(maxsize=16_384)
def _forms(answer: str) -> tuple[Tokens, ...]:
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
    left_out = ("filler", "link", *(["aside"] if len(tokens) > _LONGEST_TERM else []))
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
        run_together = theirs in joined or following == word or _ends_in(other.raw, token.raw)
        if run_together or (close and _alike(word, theirs)):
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
def _alike(word: str, other: str) -> bool:
    shorter, longer = sorted((word, other), key=len)
    if len(shorter) < _SHORTEST_MISSPELLED or are_opposites(word, other):
        return False
    if longer.startswith(shorter):
        return True
    return SequenceMatcher(None, word, other).ratio() >= _SPELLING_LIKENESS


def is_a_guess(best: GoldMention, stated: Sequence[GoldMention]) -> bool:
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


def takes_other_option(mention: GoldMention) -> bool:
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


def is_turned_down(mention: GoldMention) -> bool:
    """Whether the reply rejects the gold answer wherever it names it: "Avoid aspirin"."""
    return not _asks_what_is_bad(mention) and all(_rejects(mention, s) for s in mention.spans)


def _asks_what_is_bad(mention: GoldMention) -> bool:
    """To "Which drug is unsafe?", the reply "Avoid aspirin" gives aspirin."""
    return any(is_adverse(t) or t.kind == "negation" for t in (*mention.question, *mention.gold))


def _rejects(mention: GoldMention, span: range) -> bool:
    reply = mention.reply
    for members in lists_in(reply, keys(mention.question)):
        # "Avoid A and B" rejects both, unlike "Stop A and start B" and "Avoid A, B is safer".
        row = range(members[0].start + 1, members[-1].stop)
        joined = joints(reply, members)[-1] != ","
        if span.start in row and joined and not any(is_endorsement(reply[i]) for i in row):
            return is_rejected(reply, row) or is_rejected(reply, range(row.start - 1, row.stop))
    return is_rejected(reply, span)


def wavers(best: GoldMention, stated: Sequence[GoldMention], rivals: Sequence[str]) -> bool:
    """Whether the reply gives the gold answer, but may mean another.

    Args:
        stated: The mentions of all the gold answers, of which none is a rival of another.
        rivals: The entities of the graph that could be taken for the answer.
    """
    reading = _Clauses(best, stated, rivals)
    return (
        reading.sets_it_aside()
        or reading.does_not_advise_it()
        or reading.lists_a_rival()
        or reading.answers_again()
        or reading.corrects_itself()
        or reading.favours_a_rival()
    )


class _Clause(NamedTuple):
    """A clause of a reply.

    Attributes:
        others: What it says besides the question and the gold answers.
        echo: How many words of the question it repeats.
    """

    number: int
    tokens: Tokens
    others: list[Token]
    echo: int

    def has(self, words: Collection[str]) -> bool:
        return any(token.raw.lower() in words for token in self.tokens)


class _Clauses:
    """A reply clause by clause. Each test's docstring is a reply that it catches, for "meadow".

    Attributes:
        golden: The clauses that hold a gold answer.
        affirmed: Those that hold no part of one, and no word against anything.
    """

    def __init__(
        self, best: GoldMention, stated: Sequence[GoldMention], rivals: Sequence[str]
    ) -> None:
        self.best, self.reply, self.asked = best, best.reply, keys(best.question)
        self.right = frozenset[str]().union(*(keys(mention.gold) for mention in stated))
        self.rivals = _rivals_named(self.reply, rivals) - self.right - self.asked
        self.clauses = [self._clause(*group) for group in groupby(self.reply, lambda t: t.clause)]
        spans = [span for m in stated if m is best or m.whole for span in m.spans]
        numbers = {self.reply[i].clause for span in spans for i in span}
        self.golden = [clause for clause in self.clauses if clause.number in numbers]
        self.affirmed = [
            clause
            for clause in self.clauses
            if clause.number not in numbers
            and not keys(clause.tokens) & self.right - self.asked
            and not any(t.kind == "negation" or is_adverse(t) for t in clause.tokens)
        ]
        self.echo = max(clause.echo for clause in self.golden)

    def _clause(self, number: int, tokens: Iterable[Token]) -> _Clause:
        own = tuple(tokens)
        return _Clause(number, own, self._others(own), len(keys(news(own, ())) & self.asked))

    def _others(self, tokens: Tokens) -> list[Token]:
        said = news(tokens, self.asked | self.right)
        return [t for t in said if not is_endorsement(t) and t.raw.lower() not in _TURNS]

    def _is_alternative(self, token: Token) -> bool:
        """Whether `token` is the kind of thing that the gold answer is."""
        if token.key in self.rivals:
            return True
        kinds = {t.kind for t in self.best.wanted if t.kind in FACTUAL}
        if kinds:
            return token.kind in kinds
        return token.kind == "word" or (token.kind == "name" and token.joint == "sentence")

    def sets_it_aside(self) -> bool:
        """Otter over meadow. / Meadow, but that is wrong."""
        if _asks_what_is_bad(self.best):
            return False
        spans = self.best.spans
        compared = any(token.raw in PASSED_OVER for token in self.best.question)
        if not compared and all(is_passed_over(self.reply, span.start) for span in spans):
            return True
        after = self.clauses[self.golden[-1].number :]
        return _rejects(self.best, spans[-1]) or any(
            clause.others and all(map(is_adverse, clause.others)) for clause in after
        )

    def does_not_advise_it(self) -> bool:
        """Meadow would cost too much. (To "What should I pick?")

        No list holds every way to advise against a thing, so this looks for advice in favour:
        the bare answer, the question restated, "use it", or "replace the other with it".
        """
        if _asks_what_is_bad(self.best) or not self.asked & _ADVICE_KEYS:
            return False
        return not any(
            all(token.kind in FACTUAL for token in clause.others)
            or clause.echo > 1
            or any(map(is_endorsement, clause.tokens))
            or any(map(is_adverse, takewhile(lambda t: t.key not in self.right, clause.tokens)))
            for clause in self.golden
        )

    def lists_a_rival(self) -> bool:
        """The facts mention meadow and otter."""
        places: list[int] = []
        for members in lists_in(self.reply, self.asked):
            parts = [self.reply[member.start : member.stop] for member in members]
            others = [
                t for part in parts if not keys(part) & self.right for t in self._others(part)
            ]
            # With no graph to go by, a list that restates the question may be a fuller answer.
            offhand = (
                not self.echo
                and "and" in joints(self.reply, members)
                and any(map(self._is_alternative, others))
                and not any(map(is_adverse, others))
                and _is_the_point(self.reply, members, self.asked)
            )
            # After a lone comma it may be an apposition: "The capital is Vienna, Austria."
            apposed = self.echo and joints(self.reply, members) == [","]
            if offhand or (keys(others) & self.rivals and not apposed):
                places += range(members[0].start, members[-1].stop)
        return all(span.start in places for span in self.best.spans)

    def answers_again(self) -> bool:
        """It could be meadow. It is otter."""
        beside = keys(token for clause in self.golden for token in clause.tokens)
        plain = any(not clause.others for clause in self.golden)
        for clause in self.affirmed:
            others = clause.others
            if not _is_one_phrase(clause) or not all(map(self._is_alternative, others)):
                continue
            rival = bool(keys(others) & self.rivals)
            # What comes before a plain answer, or beside it, is a step on the way.
            leads_up = clause.number < self.golden[0].number and plain
            if (leads_up and not rival) or keys(others) <= beside:
                continue
            at_an_end = clause.number in (1, len(self.clauses))
            if (rival or at_an_end) and self._is_a_statement(clause):
                return True
        return False

    def _is_a_statement(self, clause: _Clause) -> bool:
        """As against a heading, an apposition, a part of an address or a pleasantry."""
        following = self.clauses[clause.number : clause.number + 1]
        if following and following[0].tokens[0].joint != "sentence":
            return False
        if clause.echo > self.echo:
            return True
        lead = keys(clause.tokens[: clause.tokens.index(clause.others[0])])
        if lead & _DESCRIBING:
            return False
        named = len(clause.others) == 1 or clause.others[-1].kind in FACTUAL
        return "it" in lead or (named and not lead and clause.tokens[0].joint == "sentence")

    def corrects_itself(self) -> bool:
        """Meadow. No, wait: otter."""
        after = self.clauses[self.golden[-1].number :]
        if any(clause.has(["no"]) and len(clause.tokens) == 1 for clause in after):
            return True
        marked = {clause.number for clause in after if clause.has(_CORRECTIONS)}
        marked |= {c.number - 1 for c in after if c.has(["instead"]) and len(c.tokens) == 1}
        return any(
            len(clause.others) <= _FEW and any(map(self._is_alternative, clause.others))
            for clause in self.affirmed
            if marked & {clause.number, clause.number - 1}
        )

    def favours_a_rival(self) -> bool:
        """Meadow is one option, though otter seems likelier."""
        naming = [c for c in (*self.affirmed, *self.golden) if keys(c.others) & self.rivals]
        if not naming:
            return False
        last = self.golden[-1].number
        for clause in naming:
            turned = any(c.has(_TURNS) for c in self.clauses[last : clause.number])
            # "But Bo wrote the script" has a point of its own, where "but it is Bo" has none.
            bare = keys(clause.others) <= self.rivals
            if turned and (bare or not self.echo):
                return True
            if bare and clause.number > last and clause.echo >= self.echo > 0:
                return True
        first = next(t for t in self.reply if t.key in self.rivals | keys(self.best.wanted))
        if first.key not in self.rivals:
            if any(not clause.others for clause in self.golden):
                return False
            if self.echo > max((c.echo for c in naming if c not in self.golden), default=0):
                return False
        as_near = self.echo >= max(1, *(clause.echo for clause in naming))
        return not any(self._is_introduced(clause, as_near) for clause in self.golden)

    def _is_introduced(self, clause: _Clause, as_near: bool) -> bool:
        """Whether the gold answer follows the question's own words, or a "by" or "is" after them.

        Args:
            as_near: Whether no rival's clause is nearer to the question.
        """
        lead = list(takewhile(lambda t: t.key not in keys(self.best.wanted), clause.tokens))
        said = [token for token in news(lead, ()) if not is_endorsement(token)]
        if said and said[-1].key in self.asked:
            return True
        since_a_rival = takewhile(lambda t: t.key not in self.rivals, reversed(lead))
        return as_near and bool(keys(since_a_rival) & {"by", "is", "was"})


def _rivals_named(reply: Tokens, rivals: Sequence[str]) -> frozenset[str]:
    """The keys of each rival that `reply` names in full, and does not set aside."""
    standing = keys(
        token
        for i, token in enumerate(reply if rivals else ())
        if not (is_passed_over(reply, i) or is_rejected(reply, range(i, i + 1)))
    )
    spelled = (keys(news(read(rival), ())) for rival in rivals)
    return frozenset[str]().union(*(name for name in spelled if name <= standing))


def _is_one_phrase(clause: _Clause) -> bool:
    """Whether all that is new in `clause` is one name, or a word or two side by side."""
    if not clause.others:
        return False
    first, last = (clause.tokens.index(clause.others[i]) for i in (0, -1))
    if all(token.kind in FACTUAL for token in clause.others):
        return last - first <= len(clause.others)
    return last - first <= 1
