"""Whether a reply gives a gold answer, as far as its words tell.

Rules settle what no amount of overlap may outweigh: a denial, another sign or number, a list of
guesses. What is left is a partial mention, and a logistic model weighs that as people do.
"""

import tomllib
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, lru_cache
from importlib.resources import files
from itertools import groupby, pairwise
from math import exp, log, nan
from typing import NamedTuple

import regex

from whichfacts.core.text import is_short, normalise
from whichfacts.metrics.meaning.choices import label, labelled, split_options
from whichfacts.metrics.meaning.hedges import (
    is_a_guess,
    is_in_passing,
    is_turned_down,
    takes_other_option,
    wavers,
)
from whichfacts.metrics.meaning.mentions import GoldMention, mentions
from whichfacts.metrics.meaning.quantities import MONTHS
from whichfacts.metrics.meaning.sameness import ReplyPair, Sameness
from whichfacts.metrics.meaning.stance import (
    NO,
    YES,
    conclusion,
    declines,
    final_text,
    only_declines,
    stance,
    yes_or_no,
)
from whichfacts.metrics.meaning.tokens import (
    FACTUAL,
    QUESTION_WORDS,
    Token,
    Tokens,
    keys,
    lists_in,
    negations,
    news,
    read,
)

SURELY_RIGHT = 0.8
SURELY_WRONG = 0.25

_OPENING_LETTER = regex.compile(
    r"\W*(?:[Oo]ption )?([A-Z])[.):](?!.*\n\W*[A-Z][.):])", regex.DOTALL
)
_PLURAL = regex.compile(r"are|were|(?!does)\p{Ll}{2,}[^sua]s")

_LIKELY = 0.75
_SYNONYM_OR_OPPOSITE = 0.4  # words cannot tell which, so it is neither a match nor surely wrong
_TERM = 2  # the most tokens of a term, as against a phrase
_PHRASE = 4  # and of a phrase, as against a sentence


class Attempt(NamedTuple):
    """A reply to a question, and the gold answers, of which it has to give one.

    Attributes:
        rivals: The entities of the problem's graph that could be taken for the answer.
    """

    question: str
    reply: str
    answers: tuple[str, ...]
    rivals: tuple[str, ...] = ()


def answer_match(question: str, reply: str, answers: Iterable[str]) -> float:
    """1 if `reply` more likely than not gives a short gold answer, else 0; NaN if none is short."""
    short = tuple(filter(is_short, answers))
    return float(chance_right(Attempt(question, reply, short)) >= 0.5) if short else nan


def answer_set_f1(question: str, reply: str, answers: Iterable[str]) -> float:
    """The F1 of the members that `reply` lists against `answers`, taken as a set to give in full.

    It means nothing where `answers` are spellings of one answer. NaN if none is short.
    """
    short = list(dict.fromkeys(filter(is_short, answers)))
    if not short or _sides(short):
        return answer_match(question, reply, short)
    found = [
        [m for m in mentions(question, reply, answer) if not (m.missing or m.denied)]
        for answer in short
    ]
    given = sum(map(bool, found))
    right = {i for own in found for m in own for span in m.spans for i in span}
    wrong = {
        keys(phrase)
        for listing in lists_in(read(reply), keys(read(question)))
        if any(not right.isdisjoint(member) for member in listing.members)
        for member, phrase in zip(listing.members, listing.phrases, strict=True)
        if right.isdisjoint(member)
    }
    return 2 * given / (given + len(wrong) + len(short))


def open_pairs(attempt: Attempt) -> list[ReplyPair]:
    """The reply beside each gold answer that has to be compared whole, as two replies are.

    Those are the long answers, and the phrases that a partial mention leaves unsure.
    """
    so_far = _by_short_answers(attempt)
    if so_far == "same":
        return []
    return [
        ReplyPair(attempt.question, attempt.reply, answer)
        for answer in attempt.answers
        if not is_short(answer) or (so_far == "unsure" and len(read(answer)) > _TERM)
    ]


def grade(attempt: Attempt, compared: Mapping[ReplyPair, Sameness]) -> Sameness:
    """`same` if the reply is right and `different` if it is wrong.

    Args:
        compared: The outcome for each of its `open_pairs`.
    """
    found = {_as_grade(pair, outcome) for pair, outcome in compared.items()}
    if "same" in found:
        return "same"
    return "unsure" if "unsure" in found else _by_short_answers(attempt)


def _by_short_answers(attempt: Attempt) -> Sameness:
    if not attempt.answers:
        return "unsure"
    short = tuple(filter(is_short, attempt.answers))
    chance = chance_right(attempt._replace(answers=short))
    if chance >= SURELY_RIGHT:
        return "same"
    return "unsure" if chance > SURELY_WRONG else "different"


def _as_grade(pair: ReplyPair, compared: Sameness) -> Sameness:
    """A reply may differ from a sentence in its details and be right, so few are `different`."""
    if compared != "different":
        return compared
    found = mentions(pair.question, pair.one, pair.other)
    return "unsure" if any(mention.stands for mention in found) else "different"


@lru_cache(maxsize=16_384)
def chance_right(attempt: Attempt) -> float:
    """How likely people are to accept the reply."""
    _, options = split_options(attempt.question)
    answers = {answer.strip("(). ").casefold() for answer in attempt.answers}
    letters = [letter for letter in options if letter.casefold() in answers]
    letters = letters or [k for k, text in options.items() if text.casefold() in answers]
    if letters:
        return _by_option(attempt, letters)
    found = partial_mention(attempt)
    return _weigh(found) if isinstance(found, GoldMention) else found


def _by_option(attempt: Attempt, gold: Sequence[str]) -> float:
    """The chance that the reply takes one of the options whose letters are `gold`."""
    question, options = split_options(attempt.question)
    reply = final_text(question, attempt.reply)
    declared, onwards = conclusion(reply)
    opening = _OPENING_LETTER.match(reply)
    if opening and not declared and opening[1] not in gold:
        return 0.0
    text, named = labelled(question, options, reply)
    if not named:  # it may put an option in its own words
        chances = {k: chance_right(Attempt(question, reply, (own,))) for k, own in options.items()}
        best = max(chances.pop(letter) for letter in gold)
        return best if best > max(chances.values(), default=0) else min(best, _SYNONYM_OR_OPPOSITE)
    others = tuple(label(letter) for letter in options if letter not in gold)
    said = {token.raw for token in read(text) if token.telling}
    if len(said) > 1 and said <= set(map(label, options)) and not said.isdisjoint(others):
        return _SYNONYM_OR_OPPOSITE  # "B and C", or one option's letter with another's text
    chance = chance_right(Attempt(question, text, tuple(map(label, gold)), others))
    first = (labelled(question, options, onwards)[1] or named)[0]
    return chance if first in gold or chance == 1 else min(chance, _SYNONYM_OR_OPPOSITE)


def _weigh(found: GoldMention) -> float:
    if any(token.kind == "word" for token, _ in found.replaced):
        return _SYNONYM_OR_OPPOSITE
    score = sum(_weights()[name] * value for name, value in features(found).items())
    chance = 1 / (1 + exp(-score))
    # A name may be shortened, but any other word that is left out may be the point.
    shortened = all(token.kind == "name" for token in found.missing) and not found.replaced
    return chance if shortened and not found.near else min(chance, _LIKELY)


def partial_mention(attempt: Attempt) -> float | GoldMention:
    """The chance that the reply is right, where a rule tells; otherwise the mention to weigh."""
    question, _, answers, rivals = attempt
    reply = final_text(question, attempt.reply)
    sides = _sides(answers)
    if sides:
        return float(stance(question, reply) in sides)
    if not any(map(read, answers)):  # they are all punctuation
        return float(any(answer.strip() == reply.strip() for answer in answers))
    declared, onwards = conclusion(reply)
    if _stated(question, declared, answers):
        reply = onwards
    elif news(read(declared), ()) and _stated(question, reply, answers):
        turned = bool(_stated(question, reply.removesuffix(onwards), answers))
        named = any(token.kind in FACTUAL for token in read(declared))
        if len(read(declared)) <= _PHRASE:
            return 0.0 if turned or named else _SYNONYM_OR_OPPOSITE
        if turned and not _stated(question, onwards, answers):
            return _SYNONYM_OR_OPPOSITE  # a sentence may put the gold answer in other words
    return _by_best_mention(Attempt(question, reply, answers, rivals))


def _by_best_mention(attempt: Attempt) -> float | GoldMention:
    """As `partial_mention`, of the part of a reply that counts."""
    question, reply, answers, rivals = attempt
    stated = _stated(question, reply, answers)
    if not stated:
        return 0.0
    best = max(stated, key=lambda m: (m.whole, m.recall, not m.replaced, len(m.wanted)))
    if is_a_guess(best, stated) or takes_other_option(best) or is_turned_down(best):
        return 0.0
    if only_declines(question, reply) and not any(declines(question, a) for a in answers):
        return 0.0
    whole = best.whole and not (best.brief and best.replaced)
    if not whole and _names_another(best):
        return 0.0
    if _is_a_namesake(best) or is_in_passing(best):
        return _SYNONYM_OR_OPPOSITE
    halved = _lacks_a_member(best)
    if halved and (_asks_for_several(best.question) or _says_more(best)):
        return _SYNONYM_OR_OPPOSITE
    if halved or best.has_other_digits or wavers(best, stated, rivals):
        return _LIKELY if whole else min(_weigh(best), _LIKELY)
    return 1.0 if whole else best


def _stated(question: str, reply: str, answers: Sequence[str]) -> list[GoldMention]:
    """The mentions of `answers` that `reply` neither denies nor contradicts."""
    found = [mention for answer in answers for mention in mentions(question, reply, answer)]
    # Repeating the question is no answer, unless it offers a choice or nothing else would be.
    if any(map(_is_new, found)) and all(token.joint != "or" for token in read(question)):
        found = list(filter(_is_new, found))
    return [mention for mention in found if mention.stands]


def _lacks_a_member(mention: GoldMention) -> bool:
    """Whether the gold answer is a list, and the reply leaves out, denies or doubts a member."""
    members = [tuple(own) for _, own in groupby(mention.gold, lambda token: token.clause)]
    joints = {token.joint for token in mention.written[1:]}
    # A comma alone may narrow down a place or a date, but between full names it makes a list.
    people = "who" in mention.asked and all(
        len(member) > 1 and all(token.kind == "name" for token in member) for member in members
    )
    listed = "and" in joints or people or _asks_for_several(mention.question)
    if len(members) < 2 or "or" in joints or not listed:
        return False
    denied = {token.clause for token in mention.reply if token.kind == "negation"}

    def is_given(token: Token) -> bool:
        said = [mention.reply[i] for i in mention.places[token]]
        # An abbreviation may be there in full.
        taken_as_read = token not in mention.wanted or token.raw.isupper()
        return taken_as_read or any(t.joint != "or" and t.clause not in denied for t in said)

    return not negations(mention.gold) and not all(any(map(is_given, own)) for own in members)


def _asks_for_several(question: Tokens) -> bool:
    """As "Which two ...", "What colours ..." and "Who are ..." do."""
    opening = question[:_PHRASE]
    plural = any(
        one.key in QUESTION_WORDS and _PLURAL.fullmatch(following.raw)
        for one, following in pairwise(opening)
    )
    return plural or not keys(opening).isdisjoint(["2", "3", "4"])


def _says_more(mention: GoldMention) -> bool:
    """Whether a short reply does anything but name a part of the gold answer."""
    more = news(mention.reply, mention.asked | keys(mention.gold))
    return mention.brief and bool(more or not mention.missing)


def _is_a_namesake(mention: GoldMention) -> bool:
    """Whether a name has the gold one's words, turned round another: Ohio *State* University."""
    first, last = (mention.places[mention.gold[i]] for i in (0, -1))
    if mention.whole or not (first and last and last[0] < first[0]):
        return False
    name = mention.reply[last[0] : first[0] + 1]
    unbroken = all(t.kind == "name" for t in name) and not any(t.joint for t in name[1:])
    return unbroken and not keys(name) <= keys(mention.gold)


def _is_new(mention: GoldMention) -> bool:
    return not keys(mention.gold) <= mention.asked


def _names_another(mention: GoldMention) -> bool:
    """Whether what the reply shares with the gold answer is only the frame of another answer."""
    others = news(mention.reply, keys((*mention.gold, *mention.question)))
    if all(map(_is_dated, mention.gold)):
        lost, added = (
            {t.raw in MONTHS for t in own if _is_dated(t)} for own in (mention.missing, others)
        )
        # The month of 12/06/1961 is in doubt, but it is not July.
        months = {str(MONTHS.index(t.raw) + 1) for t in others if t.raw in MONTHS}
        if lost & added or (lost and months and months.isdisjoint(keys(mention.missing))):
            return True
    # One name of several may be a description: Hollywood Park *Racetrack*.
    person = "who" in mention.asked
    exacting = len(mention.wanted) <= _TERM or mention.brief
    return any(
        token.kind == "number"
        or (
            exacting
            and token.kind == other.kind == "name"
            and not (person and _may_be_nickname(token, other))
        )
        for token, other in mention.replaced
    )


def _is_dated(token: Token) -> bool:
    return token.kind == "number" or token.raw in MONTHS


def _may_be_nickname(one: Token, other: Token) -> bool:
    """Kate may be Katherine, but March is not May, nor C++ C."""
    plain = one.raw.isalpha() and other.raw.isalpha() and one.raw not in MONTHS
    return plain and one.key[0] == other.key[0]


def _sides(answers: Sequence[str]) -> set[bool | None]:
    """The yes or no that the gold answers are, if that is all that they are."""
    words = {normalise(answer).strip(" .!") for answer in answers}
    return {*map(yes_or_no, words)} if words <= YES | NO else set()


def features(mention: GoldMention) -> dict[str, float]:
    """What the weights of weights.toml apply to."""
    wanted, missing = mention.wanted, mention.missing
    said = news(mention.reply, mention.asked)
    matched = {mention.reply[i] for places in mention.places.values() for i in places}
    numbers = [token for token in wanted if token.kind == "number"]
    lost_number = any(token in missing for token in numbers)
    other_number = any(t.kind == "number" and t not in matched for t in said)
    person = "who" in mention.asked
    return {
        "bias": 1,
        "recall": mention.recall,
        "precision": sum(token in matched for token in said) / (len(said) or 1),
        "nothing_else_said": all(token in matched for token in said),
        "all_found": not missing,
        "first_found": wanted[0] not in missing,
        "last_found": wanted[-1] not in missing,
        "surname_found": person and wanted[-1] not in missing,
        "numbers_found": bool(numbers) and not lost_number,
        "number_missing": lost_number,
        "number_changed": lost_number and other_number,
        "replaced": bool(mention.replaced),
        "respelled": len(mention.near) / len(wanted),
        "log_gold_length": log(len(wanted)),
        "log_reply_length": log(1 + len(said)),
    }


@cache
def _weights() -> dict[str, float]:
    return tomllib.loads((files(__package__) / "weights.toml").read_text(encoding="utf-8"))
