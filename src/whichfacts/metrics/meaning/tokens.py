"""A text as tokens that keep what an answer can turn on: signs, symbols, negation and order.

First the closed classes of words, outside which a word is taken to matter. Then `read`, which
makes the tokens, and what is found among them: measures, lists, and an order that matters.
"""

import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from decimal import Decimal, InvalidOperation
from functools import lru_cache
from itertools import combinations, pairwise
from typing import Literal, NamedTuple

import regex

from whichfacts.core.text import LETTER, UNSPACED, normalise, stem
from whichfacts.metrics.meaning.quantities import equal_measures, respell

TokenKind = Literal["name", "number", "symbol", "negation", "word", "link", "aside", "filler"]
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
    kind: TokenKind
    raw: str
    joint: Joint
    clause: int

    @property
    def telling(self) -> bool:
        """Whether it can be part of what a reply says."""
        return self.kind not in ("aside", "filler")


Tokens = tuple[Token, ...]


class Listing(NamedTuple):
    """Two or more phrases in a row, as in "A, B or C".

    Attributes:
        members: Where each phrase is among the text's tokens.
        phrases: The tokens of each.
        joints: What stands between each and the next.
    """

    members: list[range]
    phrases: list[Tokens]
    joints: list[Joint]

    @property
    def span(self) -> range:
        """From its first token to its last."""
        return range(self.members[0].start, self.members[-1].stop)


def word_set(text: str) -> frozenset[str]:
    """The words of `text`, so that a class of words can be written as a line of them."""
    return frozenset(text.split())


_FILLERS = word_set("""
    a an the of in on at is are was were be been being am s do does did has have had will would
    it its this that these those there here i you your we our they their them which who whom what
    as also very just indeed actually really however therefore thus
""")
"""Never what an answer says."""

_LINKS = word_set("""
    by to from for with into onto he him his she her whose where when how why both each such about
    approximately around roughly exactly
""")
"""Harmless when one answer has them and the other does not, but not in place of one another."""

_ASIDES = word_set("""
    answer answers reply question fact facts based according information provided given context
    knowledge graph text passage say says think believe seems appears mentioned stated listed
    following called named known likely probably perhaps apparently clearly certainly my
    include includes included including version
""")
"""Talk about the answer, in a reply. In a gold answer they are ordinary words."""

_ASIDE_PHRASES = regex.compile(
    r"""\b(?: (?:as|so)\ far\ as\ I\ (?:can\ tell|can\ see|know) | all\ things\ considered
    | in\ (?:short|brief|summary|conclusion|my\ (?:opinion|view)|other\ words) | of\ course
    | to\ (?:sum\ up|my\ knowledge|be\ (?:brief|precise|exact)) | most\ (?:likely|probably)
    | (?:going|judging)\ (?:by|from) | (?:comes|boils)\ down\ to | according\ to | turns\ out
    | (?:after|on|upon)\ (?:\w+\ )?(?:thought|reflection|consideration|review) | not\ only
    | (?<=[.!?]\ )(?:thanks|thank\ you)(?=[.!]|$)
    | (?:no|without\ (?:a\ )?)\ ?doubt
    | (?:the|these)\ \w+\ (?:show|indicate|suggest|state|say|reveal|tell\ us)s?\ that
    | from\ what\ (?:is|I|we)(?:\ \w+){1,3}(?=,)
    | (?<=^|[.!?]\ )(?:well|so|now|okay|ok|overall|briefly|honestly|basically|unfortunately)(?=,)
    )\b""",
    regex.IGNORECASE | regex.VERBOSE,
)

_ENGLISH_NEGATIONS = word_set("""
    not no never none neither nor nobody nothing nowhere without hardly scarcely barely rarely
    seldom unlikely unable fail fails failed non
""")
NEGATIONS = _ENGLISH_NEGATIONS | word_set("""
    nicht kein keine keinen keinem keiner keines keineswegs nie niemals nichts nein ohne kaum
    ne pas jamais aucun aucune rien sans nunca jamas ningun ninguna ninguno tampoco nao nenhum
    nessun nessuno senza niet geen nooit ikke inte aldrig ingen ei nem degil tidak bukan khong
    не нет никогда ни без ні δεν μη όχι לא אין لا ليس غير لم لن नहीं मत
    不 没 沒 非 无 無 未 勿 ない ません 안 못 않 없 아니 ไม่
""")
_NEGATING_PREFIXES = ("un", "in", "im", "il", "ir", "non", "dis", "anti", "ant", "a", "ab")
_OPPOSED_PREFIXES = (
    *(("hyper", "hypo"), ("in", "de"), ("in", "ex"), ("im", "ex"), ("inter", "intra")),
    *(("endo", "exo"), ("micro", "macro"), ("pre", "post"), ("up", "down"), ("over", "under")),
    *(("homo", "hetero"), ("max", "min"), ("en", "dis"), ("as", "des"), ("ac", "de")),
)

_AND = word_set("and & plus und et и 和")
_CLAUSE_OPENERS = word_set("but although though whereas while because instead")
_ORDER_WORDS = word_set("""
    order ordered sequence rank ranked ranking sort sorted step steps stage stages route path
    then before after next later earlier respectively chronologically 1
""")
ORDER_KEYS = frozenset(map(stem, _ORDER_WORDS))
"""They make the order of a list count. "First" is read as 1."""

AUXILIARIES = word_set("""
    is are was were am do does did has have had can could will would should shall may might must
""")
QUESTION_WORDS = word_set("what which who whom whose when where why how name list")

_TOKEN = regex.compile(
    rf"""(?P<number> [0-9]+(?:\.[0-9]+)+[-.]?(?:[ab](?=\d)|rc|alpha|beta|dev|post)(?:\.?\d+)?\b )
    | (?P<number> (?:(?<![\w)%.+-])-)? (?: [0-9]+(?:\.[0-9]+)*(?:e-?[0-9]{{1,2}}\b)?
            | (?<![\w.])\.[0-9]+ ) ) (?:(?:st|nd|rd|th)\b)?
    | (?P<word> ない|ません|ไม่|[{UNSPACED}않없]|아니
        | {LETTER}(?:{LETTER}|\d)*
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
        (r"(?:^[ \t]*(?:[-*•+]|\d{1,2}[.)]) +)(?=\S)(?!\d\d?\. \d{4})", ", "),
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
        (r"\b(?:v(?=\d+\b)|V(?=\d+\.\d))", "version "),
        (r"(?<=\p{Ll}{2})(?=\d+\.\d+\b)", " "),  # python3.10
        (r"(?i)(?<=\d.{0,12})\bBCE\b", "BC"),
        (r"(?<=\d.{0,12})\bCE\b", "AD"),
        (r"\bSaint\b", "St"),
        (r"!=", "≠"),
        (r"-+>", "→"),
        (r"<-+(?!\d)", "←"),
    )
]
_JOINTS: dict[str, Joint] = {
    **dict.fromkeys(",、", ","),
    **dict.fromkeys(".!?\n。", "sentence"),
    **dict.fromkeys(_AND, "and"),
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
ARTICLES = ("the", "a", "an")
_LIST_JOINTS = (",", "and", "or")
_MOST_CHECKED = 60  # distinct tokens; the check for a mirror image is cubic
_SUPERSCRIPT = regex.compile(r"(?<=\d)(?=[⁻⁰¹²³⁴-⁹])")


@lru_cache(maxsize=16_384)
def read(text: str) -> Tokens:
    """The tokens of `text`."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", _SUPERSCRIPT.sub("^", text))
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    text = respell(_ASIDE_PHRASES.sub("", text))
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
        if raw.lower() in _CLAUSE_OPENERS:
            joint = "clause"
        if joint:
            clause += 1
        if group == "word":
            key, kind = _word(raw, opens_sentence, "" if after[0] == "joint" else after[1])
        else:
            key, kind = (_number(raw), "number") if group == "number" else (raw, "symbol")
        yield Token(key, kind, raw, joint, clause)
        joint, opens_sentence = "", False


def _number(raw: str) -> str:
    try:
        return f"{Decimal(raw).normalize() + 0:f}"
    except InvalidOperation:  # a version
        return str(regex.sub(r"[-.](?=[a-z])|(?<=[a-z])\.", "", raw))


@lru_cache(maxsize=65_536)
def _word(raw: str, opens_sentence: bool, after: str) -> tuple[str, TokenKind]:
    """A word's key and kind. `after` is the next word, if no punctuation comes first."""
    plain = normalise(raw)
    if raw in _ROMAN:
        return _ROMAN[raw], "number"
    if len(raw) == 1 and unicodedata.numeric(raw, None) is not None:
        return raw, "number"
    titled = raw[0].isupper() and not opens_sentence
    shouted = len(raw) > 1 and raw.isupper()
    if plain in NEGATIONS and (plain in _ENGLISH_NEGATIONS if shouted else not titled):
        return "not", "negation"
    if plain == "a" and (not after or (titled and not after[0].isupper())):
        return plain, "name"
    if plain in (*ARTICLES, "of") or raw == "I" or not (titled or shouted):
        if plain in _FILLERS:
            return plain, "filler"
        if plain in _LINKS:
            return plain, "link"
        if plain in _ASIDES:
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


def negations(tokens: Iterable[Token]) -> int:
    """How many of `tokens` are a "not", in any language."""
    return sum(token.kind == "negation" for token in tokens)


def are_opposites(word: str, other: str) -> bool:
    """Whether two lower-case words differ by a prefix that reverses them: safe and unsafe."""
    shorter, longer = sorted((word, other), key=len)
    if len(shorter) <= 3 or shorter[-3:] != longer[-3:]:
        return False
    return any(longer == prefix + shorter for prefix in _NEGATING_PREFIXES) or any(
        word.startswith(a) and other.startswith(b) and word[len(a) :] == other[len(b) :]
        for pair in _OPPOSED_PREFIXES
        for a, b in (pair, pair[::-1])
    )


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


def lists_in(tokens: Tokens, asked: Collection[str]) -> list[Listing]:
    """The lists among `tokens`. A word that was `asked` is no member, unless it is a name."""
    found: list[Listing] = []
    for member in _phrases(tokens, asked):
        if found and _continues(tokens, found[-1], member):
            found[-1].joints.append(tokens[found[-1].span.stop].joint)
        else:
            found.append(Listing([], [], []))
        found[-1].members.append(member)
        found[-1].phrases.append(tokens[member.start : member.stop])
    return [listing for listing in found if listing.joints]


def _continues(tokens: Tokens, listing: Listing, member: range) -> bool:
    joint = tokens[listing.span.stop].joint
    # Once "and" has announced the last member, a comma starts something else.
    closed = joint == "," and any(earlier != "," for earlier in listing.joints)
    adjoins = all(token.key in ARTICLES for token in tokens[listing.span.stop : member.start])
    return joint in _LIST_JOINTS and adjoins and not closed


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
    for listing in lists_in(tokens, keys(question)) if _takes_a_set(question, tokens) else ():
        start, stop, parts = listing.span.start, listing.span.stop, listing.phrases
        named = all(part[0].kind == "name" for part in parts)
        counted = all(part[0].kind in FACTUAL for part in parts)
        # In "Ada hired Bo and Cy fired Di", the middle is no list.
        led = any(t.telling for t in tokens[:start] if t.clause == parts[0][0].clause)
        followed = any(t.telling for t in tokens[stop:] if t.clause == parts[-1][0].clause)
        if (named or (counted and "and" in listing.joints)) and not (led and followed):
            ordered = [t for part in sorted(parts, key=lambda p: [t.key for t in p]) for t in part]
            row[start:stop] = ordered + [t for t in tokens[start:stop] if t not in ordered]
    return [token.key for token in row if token.telling]


def _takes_a_set(question: Tokens, tokens: Tokens) -> bool:
    """Whether an English question asks for one thing, and nothing speaks of an order."""
    return (
        any(token.raw.lower() in QUESTION_WORDS for token in question)
        and all(token.joint != "and" for token in question)
        and not ORDER_KEYS & keys((*question, *(t for t in tokens if t.kind == "word")))
    )
