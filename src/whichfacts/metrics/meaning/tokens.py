"""A text as tokens that keep what an answer can turn on: signs, symbols, negation and order."""

import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from decimal import Decimal
from functools import lru_cache
from itertools import pairwise
from typing import Literal, NamedTuple

import regex

from whichfacts.core.text import UNSPACED, normalise, stem
from whichfacts.metrics.meaning import lexicon
from whichfacts.metrics.meaning.quantities import equal_measures, respell

Kind = Literal["name", "number", "symbol", "negation", "word", "link", "aside", "filler"]
Joint = Literal["", ",", "and", "or", "clause", "sentence"]

FACTUAL = ("name", "number", "symbol")
"""The kinds that have no synonyms, so that a difference in them needs no model."""


class Token(NamedTuple):
    """A word, number or symbol.

    Attributes:
        key: Equal for tokens that mean the same.
        joint: What sets it off from the token before.
    """

    key: str
    kind: Kind
    raw: str
    joint: Joint
    clause: int

    @property
    def telling(self) -> bool:
        """Whether it can be part of what a reply says."""
        return self.kind not in ("aside", "filler")


Tokens = tuple[Token, ...]

_LETTER = rf"[[\p{{L}}\p{{M}}]--[{UNSPACED}]]"
_TOKEN = regex.compile(
    rf"""(?P<number> (?:(?<![\w)%.+-])-)? (?: [0-9]+(?:\.[0-9]+)*(?:e-?[0-9]{{1,2}}\b)?
            | (?<![\w.])\.[0-9]+ ) ) (?:(?:st|nd|rd|th)\b)?
    | (?P<word> ない|ません|ไม่|[{UNSPACED}않없]|아니
        | {_LETTER}(?:{_LETTER}|\d)*
            (?:\++(?!\w)|\#|(?<=\p{{Lu}}|\d|\b\p{{L}}\p{{L}}?)-(?![\w-]))? | \d+ )
    | (?P<joint> [,;:.!?\n()\u2014、。&] | (?<=\ )[-\u2013](?=\ ) )
    | (?P<symbol> [\p{{Sm}}\p{{Sc}}\p{{So}}--[|~®©™]] | (?<=^|\ )-(?=\.?$) )""",
    regex.VERBOSE | regex.VERSION1,
)
_REWRITES = [
    (regex.compile(pattern, regex.MULTILINE), replacement)
    for pattern, replacement in (
        (r"\p{Cf}|\*\*|`|</?su[bp]>|(?<=\S ?)\[\d{1,2}\](?=[.,\[]|$)", ""),
        (r"\u2212|\u2013(?=\d)|(?<=\b\p{Lu}{1,2})\u2013", "-"),
        (r"[\u2018\u2019]", "'"),
        (r"(?:^[ \t]*(?:[-*•+]|\d{1,2}[.)]) +)(?=\S)", ", "),
        (r"(?i)\bcan(?:'t|not)\b", "can not"),
        (r"(?i)\bwon't\b", "will not"),
        (r"(?i)n't\b", " not"),
        (r"(?i)'(?:m|re|ve|ll|d)\b", ""),
        (r"(?i)\b(?:as well as|along with|together with)\b", "and"),
        (r"\b(?:[Nn]o\.|#) ?(?=\d)", "number "),
        (r"(?<=\b\p{Lu}{1,2}) (?:positive|plus)\b(?! \w)", "+"),
        (r"(?<=\b\p{Lu}{1,2}) (?:negative|minus)\b(?! \w)", "-"),
        (r"(?<=\b\p{L})\.(?=\p{L}\b)", ""),  # U.S.A.
        (r"(?<=\b(?:Mrs?|Ms|Dr|St|Mt|Jr|Sr|vs|\p{Lu}))\.(?= \w)", ""),
        (r"(?i)\b(?:rather than|instead of|other than|any(?:thing|one) but)\b", ", not"),
        (r"(?i)\b(?:(?:stay|keep|move) away from|steer clear of|come off)\b", "avoid"),
        (r"(?i)\b(?:switch|change) from ((?:\S+ ){1,3}?)to\b", r"replace \1with"),
        (r"(?i)\brul(?:e|ed|es|ing) out\b", "exclude"),
        (r"\bv(?=\d+\.\d)", ""),
        (r"\bSaint\b", "St"),
        (r"!=", "≠"),
        (r"-+>", "→"),
        (r"<-+(?!\d)", "←"),
    )
]
_JOINTS: dict[str, Joint] = {
    **dict.fromkeys(",、", ","),
    **dict.fromkeys(".!?\n。", "sentence"),
    **dict.fromkeys(lexicon.AND, "and"),
    "or": "or",
}
_STRENGTH: Sequence[Joint] = ("", "sentence", "clause", ",", "and", "or")
_ROMAN = {
    numeral: str(value)
    for value, numeral in enumerate(
        regex.findall(r"\w+", "II III IV V VI VII VIII IX X XI XII XIII XIV XV XVI"), 2
    )
    if len(numeral) > 1
}
_SUPERSCRIPT = regex.compile(r"(?<=\d)(?=[⁻⁰¹²³⁴-⁹])")


@lru_cache(maxsize=16_384)
def read(text: str) -> Tokens:
    """The tokens of `text`."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", _SUPERSCRIPT.sub("^", text))
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    text = respell(lexicon.ASIDE_PHRASES.sub("", text))
    pieces = [(match.lastgroup, match[match.lastgroup]) for match in _TOKEN.finditer(text)]
    return tuple(_tokens(pieces))


def _tokens(pieces: Sequence[tuple[str, str]]) -> Iterator[Token]:
    joint: Joint = "sentence"
    clause, opens_sentence = 0, True
    for (group, raw), after in zip(pieces, [*pieces[1:], ("joint", ".")], strict=False):
        if group == "joint" or raw in _JOINTS:
            found = _JOINTS.get(raw, "clause")
            joint = max(joint, found, key=_STRENGTH.index)
            opens_sentence |= found == "sentence" or raw == ":"
            continue
        if raw.lower() in lexicon.CLAUSE_OPENERS:
            joint = "clause"
        clause += bool(joint)
        if group == "word":
            key, kind = _word(raw, opens_sentence, "" if after[0] == "joint" else after[1])
        else:
            key, kind = (_number(raw), "number") if group == "number" else (raw, "symbol")
        yield Token(key, kind, raw, joint, clause)
        joint, opens_sentence = "", False


def _number(raw: str) -> str:
    return raw if raw.count(".") > 1 else f"{Decimal(raw).normalize() + 0:f}"


@lru_cache(maxsize=65_536)
def _word(raw: str, opens_sentence: bool, after: str) -> tuple[str, Kind]:
    """A word's key and kind. `after` is the next word, if no punctuation comes first."""
    plain = normalise(raw)
    if raw in _ROMAN:
        return _ROMAN[raw], "number"
    if len(raw) == 1 and unicodedata.numeric(raw, None) is not None:
        return raw, "number"
    titled = raw[0].isupper() and not opens_sentence
    shouted = len(raw) > 1 and raw.isupper()
    if plain in lexicon.NEGATIONS and (
        plain in lexicon.ENGLISH_NEGATIONS if shouted else not titled
    ):
        return "not", "negation"
    if plain == "a" and (not after or (titled and not after[0].isupper())):
        return plain, "name"
    if plain in ("the", "a", "an", "of") or raw == "I" or not (titled or shouted):
        if plain in lexicon.FILLERS:
            return plain, "filler"
        if plain in lexicon.LINKS:
            return plain, "link"
        if plain in lexicon.ASIDES:
            return stem(plain), "aside"
    # A capital at the start of a sentence says nothing, so what follows it has to.
    stands_alone = not after or after[0].isupper() or after in ("is", "was", "s", *_JOINTS)
    named = titled or (raw[0].isupper() and stands_alone) or not raw[1:].islower()
    coded = not raw[-1].isalpha() and not unicodedata.category(raw[-1]).startswith("M")
    return stem(plain), "name" if coded or (named and raw.lower() != raw) else "word"


def keys(tokens: Iterable[Token]) -> frozenset[str]:
    """The keys of `tokens`."""
    return frozenset(token.key for token in tokens)


def news(tokens: Iterable[Token], asked: Collection[str]) -> list[Token]:
    """The tokens with content that the question did not supply."""
    return [t for t in tokens if t.kind in (*FACTUAL, "word") and t.key not in asked]


def in_units_of(tokens: Tokens, model: Tokens) -> Tokens:
    """`tokens`, with each measure spelled as `model` spells that amount.

    A number that `model` has in a unit of another size gets a key of its own, as 5 g beside 5 mg.
    """
    theirs = [(model[i], model[i + 1]) for i in _measures(model)]
    spelled = {(number.key, unit.raw) for number, unit in theirs}
    changed = list(tokens)
    for i in _measures(tokens) if theirs else ():
        number, unit = tokens[i : i + 2]
        if (number.key, unit.raw) in spelled:
            continue
        for their_number, their_unit in theirs:
            if unit.raw == their_unit.raw:
                continue
            equal = equal_measures(number.key, unit.raw, their_number.key, their_unit.raw)
            if equal:
                changed[i] = number._replace(key=their_number.key)
                changed[i + 1] = unit._replace(key=their_unit.key, kind=their_unit.kind)
                break
            if equal is False and number.key == their_number.key:
                changed[i] = number._replace(key=f"{number.key} {unit.raw}")
    return tuple(changed)


def _measures(tokens: Tokens) -> list[int]:
    """Where a number is followed by what may be its unit."""
    return [
        i
        for i, (number, unit) in enumerate(pairwise(tokens))
        if number.kind == "number"
        and not unit.joint
        and (unit.kind == "word" or (unit.kind == "name" and len(unit.raw) <= 4) or unit.raw == "s")
    ]
