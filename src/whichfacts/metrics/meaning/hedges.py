"""Whether a reply that mentions the gold answer stands by it.

It may only guess (`is_a_guess`), take the other side (`takes_other_option`), reject it
(`is_turned_down`), say it of something else (`is_in_passing`), or leave it in doubt (`wavers`).
"""

from collections.abc import Collection, Iterable, Sequence
from itertools import groupby, pairwise, takewhile
from typing import NamedTuple

from whichfacts.metrics.meaning.mentions import GoldMention, are_alike
from whichfacts.metrics.meaning.stance import (
    PASSED_OVER,
    is_adverse,
    is_endorsement,
    is_passed_over,
    is_rejected,
    speak_against,
)
from whichfacts.metrics.meaning.tokens import (
    ARTICLES,
    FACTUAL,
    Listing,
    Token,
    Tokens,
    keys,
    lists_in,
    news,
    read,
    word_set,
)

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


def is_a_guess(best: GoldMention, stated: Sequence[GoldMention]) -> bool:
    """Whether `best` occurs only in lists of candidates, too many of which are not `stated`."""
    right = {i for mention in stated for places in mention.places.values() for i in places}

    def hedges(listing: Listing) -> bool:
        hits = sum(not right.isdisjoint(member) for member in listing.members)
        lead = keys(best.reply[: listing.span.start][-2:])
        if listing.joints[-1] == "or":
            return hits < len(listing.members) and not lead & _ALIAS_KEYS
        # Commas alone may narrow down one place: "in Edgehill, Warwickshire, England".
        one_place = "and" not in listing.joints and (
            best.asked & _PLACE_KEYS or lead & {"in", "at"}
        )
        return 2 * hits < len(listing.members) and not one_place

    guesses = [
        listing.span
        for listing in lists_in(best.reply, best.asked)
        if hedges(listing) and _is_the_point(best.reply, listing, best.asked)
    ]
    return all(any(span.start in listed for listed in guesses) for span in best.spans)


def _is_the_point(reply: Tokens, listing: Listing, asked: frozenset[str]) -> bool:
    """Whether a list is most of the first sentence, or of the reply: no passing description."""
    first, last = listing.span.start, listing.span.stop
    breaks = [i for i, token in enumerate(reply) if token.joint == "sentence"]
    start = max((i for i in breaks if i <= first), default=0)
    stop = min((i for i in breaks if i >= last), default=len(reply))
    listed, said = (len(news(reply[a:b], asked)) for a, b in ((first, last), (start, stop)))
    leads = start == 0 or listed >= _MOST_OF_A_SENTENCE * len(news(reply, asked))
    return leads and listed >= _MOST_OF_A_SENTENCE * said


def takes_other_option(mention: GoldMention) -> bool:
    """Whether the question offers "A or B", and the reply leads with the one that is not gold."""
    gold = keys(mention.gold)
    for listing in lists_in(mention.question, ()):
        options = list(map(keys, listing.phrases))
        if "or" in listing.joints and any(gold & option for option in options):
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
    return speak_against((*mention.question, *mention.gold))


def _rejects(mention: GoldMention, span: range) -> bool:
    reply = mention.reply
    for listing in lists_in(reply, mention.asked):
        # "Avoid A and B" rejects both, unlike "Stop A and start B" and "Avoid A, B is safer".
        row = listing.span[1:]
        joined = listing.joints[-1] != ","
        if span.start in row and joined and not any(is_endorsement(reply[i]) for i in row):
            return is_rejected(reply, row) or is_rejected(reply, listing.span)
    return is_rejected(reply, span)


def is_in_passing(mention: GoldMention) -> bool:
    """Whether the reply says the gold answer only of something that was not asked about."""
    return _counts_otherwise(mention) or all(
        any(token.kind in FACTUAL for token in _swapped_out(mention, span))
        for span in mention.spans
    )


def _swapped_out(mention: GoldMention, span: range) -> list[Token]:
    """The question's words that the clause of `span` has others in place of: depot *9*, not 3."""
    asked, reply = mention.asked, mention.reply
    clause = [t for t in reply if t.clause == reply[span.start].clause and t.key not in ARTICLES]
    question = [t for t in mention.question if t.key not in ARTICLES]
    lost = news(question, keys(clause))
    new = news(clause, asked | keys(mention.gold))
    swapped = []
    for step in (1, -1):
        beside = {one.key: other for one, other in pairwise(clause[::step]) if one.telling}
        for anchor, token in pairwise(question[::step]):
            other = beside.get(anchor.key)
            replaces = token in lost and other in new and other.kind == token.kind
            if other and replaces and not _may_be_asked(other, token, asked):
                swapped.append(token)
    return swapped


def _may_be_asked(said: Token, instead_of: Token, asked: frozenset[str]) -> bool:
    """A question may misspell a name, and give the year of an event that the reply numbers."""
    if said.kind == "number":
        return len(instead_of.key) == 4 and len(said.key) < 3
    return any(are_alike(said.key, key) for key in asked)


def _counts_otherwise(mention: GoldMention) -> bool:
    """Whether another number than the gold one counts what was asked: "Page 2 has 3 wheels"."""
    if len(mention.gold) > 1 or mention.gold[0].kind != "number":
        return False
    counted = {thing.key for many, thing in pairwise(mention.question) if many.raw == "many"}
    counts = {
        number.key
        for number, thing in pairwise(mention.reply)
        if number.kind == "number" and thing.key in counted and not thing.joint
    }
    return bool(counts - mention.asked) and mention.gold[0].key not in counts


def wavers(best: GoldMention, stated: Sequence[GoldMention], rivals: Sequence[str]) -> bool:
    """Whether the reply gives the gold answer, but may mean another.

    Args:
        stated: The mentions of all the gold answers, of which none is a rival of another.
        rivals: The entities of the graph that could be taken for the answer.
    """
    clauses = _Clauses(best, stated, rivals)
    return (
        clauses.sets_it_aside()
        or clauses.does_not_advise_it()
        or clauses.lists_a_rival()
        or clauses.speaks_of_another()
        or clauses.answers_again()
        or clauses.corrects_itself()
        or clauses.favours_a_rival()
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
        self.best, self.reply, self.asked = best, best.reply, best.asked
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
            and not speak_against(clause.tokens)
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
        for listing in lists_in(self.reply, self.asked):
            wrong = [phrase for phrase in listing.phrases if not keys(phrase) & self.right]
            others = [token for phrase in wrong for token in self._others(phrase)]
            # With no graph to go by, a list that restates the question may be a fuller answer.
            offhand = (
                not self.echo
                and "and" in listing.joints
                and any(map(self._is_alternative, others))
                and not any(map(is_adverse, others))
                and _is_the_point(self.reply, listing, self.asked)
            )
            # After a lone comma it may be an apposition: "The capital is Vienna, Austria."
            apposed = self.echo and listing.joints == [","]
            if offhand or (keys(others) & self.rivals and not apposed):
                places += listing.span
        return all(span.start in places for span in self.best.spans)

    def speaks_of_another(self) -> bool:
        """Depot 3 keeps otter. (To "Which depot keeps meadow?", where it is depot 3.)"""
        # Elsewhere in the question, another word is most often a synonym.
        last = self.best.question[-1:]
        return all(
            clause.others == [clause.tokens[-1]] and clause.tokens[-1].kind == "word"
            for clause in self.golden
        ) and all(_swapped_out(self.best, span)[:1] == list(last) for span in self.best.spans)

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
            if not plain and self._stands_out(clause):
                return True
        return False

    def _stands_out(self, clause: _Clause) -> bool:
        """Whether a name or number opens the reply, restates the question, or follows a "so"."""
        if clause.others[-1].kind not in FACTUAL:
            return False
        if clause.number == 1:
            return not self.echo
        led_up_to = self.clauses[clause.number - 2]
        concludes = clause is self.clauses[-1] and led_up_to.has(_TURNS) and not led_up_to.others
        return concludes or clause.echo > self.echo + 1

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
