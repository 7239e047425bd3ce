"""The tokenizer of the selectors, the linker and the metrics: sentences, words and tokens."""

import calendar
import re
import threading
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, product
from typing import NamedTuple

import regex
import sentencex
import snowballstemmer

_FUNCTION_WORDS = """
    a about across after all along also although among an and another any are around as at be
    because been before being between both but by can could did do does during each either for
    from had has have having he her here him his how however i if in into is it its may might more
    most much must of on onto or other our per s she should so some such than that the their them
    then there thereby therefore these they this those though through thus to toward towards under
    upon us very via was we were what when where whereas whether which while who whom whose why
    will with within would you your
"""
# Korean writes its particles and verb endings onto a word. Each is split off only where it can
# stand: some follow a closed syllable and some an open one, and others also end common nouns.
_KOREAN_PAST = product(
    ["했", "하였", "됐", "되었", "였", "었"],
    ["다", "고", "던", "나요", "는가", "어요", "습니다", "습니까"],
)
_KOREAN_ENDINGS = {
    r"\P{HST=LV}": "이 은 을 과 으로",
    r"\P{HST=LVT}": "가 는 를 와",
    r".": "의 에 에서 에게 께서 한테 부터 까지 처럼 보다 입니다 입니까 인가요 예요 에요",
    r"..|\P{Hangul}": "도 만 로 로서 로써 나 랑 들 란 라는 라고 하 한 하다 한다 하나요 "
    "합니다 합니까 되 된 된다 되나요 됩니다 " + " ".join(map("".join, _KOREAN_PAST)),
    r".이": "다",
}
_KOREAN_ENDING = regex.compile(
    "|".join(f"(?<={last})(?:{'|'.join(own.split())})$" for last, own in _KOREAN_ENDINGS.items())
)
_MOST_ENDINGS = 4

STOP_WORDS = frozenset(" ".join([_FUNCTION_WORDS, *_KOREAN_ENDINGS.values()]).split())
STOP_WORDS -= {"us"}  # "US" is far more often the country

SHORT_ANSWER_WORDS = 12

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー"
_UNSPACED_RUN = regex.compile(rf"[{UNSPACED}]+")
LETTER = rf"[[\p{{L}}\p{{M}}]--[{UNSPACED}]]"
_SPACED = rf"[[\p{{L}}\d]--[{UNSPACED}\p{{Hangul}}]]"
_WORD = regex.compile(
    rf"""[{UNSPACED}]+
    # A minus is one where no range or compound can be meant. A number is split from its unit.
    | (?: (?<= ^[^\w%-]* | [(\[=<>~≈^:,;/|] | (?<!\d)[{UNSPACED}] ) - )? \d+(?:\.\d+)?
    # Digits after a letter stay in the formula (LiO2), and so does a sign that ends a name.
    | {LETTER} (?:{LETTER}|\d+(?:\.\d+)?)*
      (?: \+\++ | [+\#](?!{_SPACED}) | (?<=\b\p{{L}})\# | (?<=\d|\b[A-Za-z]{{1,2}})-(?![\w-]) )?""",
    regex.VERSION1 | regex.VERBOSE,
)
_NUMBER = regex.compile(r"(-?)([0-9]+)(?:\.([0-9]+))?")
_IDEOGRAPH = regex.compile(r"\p{Han}")
_SIGNS = str.maketrans({"\u2212": "-", "\u2013": "-", "\u266f": "#"})
_INVISIBLE = regex.compile(r"\p{Cf}")
_LATIN_ACCENT = regex.compile(r"(?<=\p{Latin})\p{Mn}+")
_LATEX_INDEX = regex.compile(r"\$_\{?([\d.]+)\}?\$|_\{([\d.]+)\}|</?su[bp]>")
_ISO_DATE = regex.compile(r"\b(\d{4})-(0[1-9]|1[0-2])-([0-3]\d)\b")
THOUSANDS = regex.compile(r"(?<![\d.,])\d{1,3}(?:,\d{3})+(?![\d]|,\d)")
_ORDINAL = regex.compile(r"(?<=\b\d+)(?:st|nd|rd|th)\b")
_INITIALS = regex.compile(r"\b(?:\p{L}\.){2,}")
_SPACE_IN_INITIALS = regex.compile(r"\.(?<=\b\p{L}\.) (?=\p{L}\.)")
_BRITISH_ISE = regex.compile(r"(?<=[a-z]{5})is(?=(?:e|ed|es|ers?|ing|ations?)$)")
_TOKEN = regex.compile(r"[A-Za-z]{1,9}|\S|\n")
_MONTHS = [name.lower() for name in calendar.month_name]
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "\u0131": "i", "æ": "ae", "œ": "oe"})

_ITEM = r"(?:[-*+•‣◦・]|\d{1,3}[.)])[ \t]"
_WHOLE_BLOCK = re.compile(
    rf"""^[ \t]*(?:
        (?P<fence>```|~~~) (?s:.*?) (?: \n[ \t]*(?P=fence).* | \Z )  # code
        | \|.* | [^\n|]{{0,200}} \| .{{0,200}} $  # a row
        | (?=.{{0,1000}}$) (?:  # a longer line is a whole text that has lost its line ends
            \#{{1,6}}[ \t].*  # a heading
            | {_ITEM}.* (?: \n[ \t]+ (?!{_ITEM}|```|~~~) \S.* )*  # an item, and its indented lines
        )
    )
    | (?P<joint><SEP>)  # between the descriptions that LightRAG has merged""",
    re.MULTILINE | re.VERBOSE,
)
_LONGEST_SENTENCE = 600  # characters; more is a list or a table that has lost its marks
_PART_OF_A_RUN_ON = re.compile(
    r".{1,300}$|.{100,300}(?:[;:]\s|\s(?=[A-Z][a-z]))|.{100,300}[\s、\uff0c]|.{300}"
)

_stemmer = snowballstemmer.stemmer("english")
_stemmer_lock = threading.Lock()  # a stemmer keeps the word that it is working on


class Unit(NamedTuple):
    """One of a text's `units`, its place among the `words`, and whether it has a capital."""

    text: str
    place: int
    capital: bool


def split_sentences(text: str) -> list[str]:
    """The sentences of `text`, word for word. See `sentence_spans`."""
    return [text[start:stop] for start, stop in sentence_spans(text)]


@lru_cache(maxsize=4096)
def sentence_spans(text: str) -> tuple[tuple[int, int], ...]:
    """Where each sentence starts and stops, without the space around it.

    A heading, a table's row, a list item and a fenced block of code are one sentence each.
    """
    spans, done = [], 0
    for piece in _sentence_pieces(text):
        if sentence := piece.strip():
            start = text.index(sentence, done)
            done = start + len(sentence)
            spans.append((start, done))
    return tuple(spans)


def _sentence_pieces(text: str) -> Iterator[str]:
    done = 0
    for block in _WHOLE_BLOCK.finditer(text):
        yield from _prose_sentences(text[done : block.start()])
        if not block["joint"]:
            yield block[0]
        done = block.end()
    yield from _prose_sentences(text[done:])


def _prose_sentences(prose: str) -> Iterator[str]:
    """The English rules know the stops of every script, and add English abbreviations."""
    done = 0
    for found in sentencex.segment("en", prose.encode(errors="replace").decode()):
        sentence, done = prose[done : done + len(found)], done + len(found)
        if len(sentence) <= _LONGEST_SENTENCE:
            yield sentence
            continue
        for line in sentence.split("\n"):
            yield from _PART_OF_A_RUN_ON.findall(line) if len(line) > _LONGEST_SENTENCE else [line]
    yield prose[done:]


@lru_cache(maxsize=16_384)
def words(text: str) -> tuple[str, ...]:
    """The normalised words in order. C, C++ and C# differ, as do 4 and -4.

    A Korean particle is a word of its own. A script without spaces gives its pairs of characters.
    """
    return tuple(chain.from_iterable(map(_words_of_piece, _pieces(text))))


def units(text: str) -> tuple[str, ...]:
    """What a name or phrase is made of: `words`, but single characters in place of pairs."""
    if text.isascii():
        return words(text)
    return tuple(chain.from_iterable(map(_units_of_piece, _pieces(text))))


def located_units(text: str) -> list[Unit]:
    """The `units`, with what a linker must know about each."""
    found, place = [], 0
    for piece in _pieces(text):
        written = [] if piece.islower() else _WORD.findall(piece)
        capitalised = {run for own in written if own[0].isupper() for run in _runs(own)}
        for run in _runs(piece):
            width = len(_split(run, pairs=True))
            for i, unit in enumerate(_split(run, pairs=False)):
                found.append(Unit(unit, place + min(i, width - 1), run in capitalised))
            place += width
    return found


def written_words(text: str) -> list[str]:
    """The `words`, but with Korean endings left on."""
    runs = chain.from_iterable(map(_runs, _pieces(text)))
    return [w for run in runs for w in (_pairs(run) if _UNSPACED_RUN.match(run) else [run])]


def ideographs(text: str) -> list[str]:
    """The Chinese characters, each of which can be a word that no pair shows."""
    return [] if text.isascii() else list(_IDEOGRAPH.findall(text))


@lru_cache(maxsize=65_536)
def stem(word: str) -> str:
    """A word without its inflection, or a number without padding zeros."""
    if number := _NUMBER.fullmatch(word):
        sign, whole, fraction = number.groups("")
        return f"{sign}{whole.lstrip('0') or '0'}.{fraction.rstrip('0')}".rstrip(".")
    if not (word.isascii() and word.isalpha()):
        return word
    with _stemmer_lock:
        return str(_stemmer.stemWord(_BRITISH_ISE.sub("iz", word)))


@lru_cache(maxsize=16_384)
def stems(text: str) -> tuple[str, ...]:
    """Every word's stem, in order."""
    return tuple(map(stem, words(text)))


@lru_cache(maxsize=16_384)
def terms(text: str) -> frozenset[str]:
    """The stems of the content words; of all words where there is no other ("The Who")."""
    content = frozenset(stem(word) for word in words(text) if word not in STOP_WORDS)
    return content or frozenset(stems(text))


@lru_cache(maxsize=4096)
def vocabulary(text: str) -> frozenset[str]:
    """Everything in `text` that a term can match, single unspaced characters included."""
    characters = "" if text.isascii() else "".join(_UNSPACED_RUN.findall(text))
    return frozenset((*stems(text), *characters))


@lru_cache(maxsize=4096)
def is_short(answer: str) -> bool:
    """Whether a gold answer is scored by match and F1 rather than by similarity."""
    return 0 < len(written_words(answer)) <= SHORT_ANSWER_WORDS


def contains(text: str, phrase: str, *, inflected: bool = True) -> bool:
    """Whether the words of `phrase` occur in `text`, whole, adjacent and in order."""
    wanted = _spaced(phrase, inflected)
    return bool(wanted.strip()) and wanted in _spaced(text, inflected)


@lru_cache(maxsize=16_384)
def count_tokens(text: str) -> int:
    """An estimate of subword tokens that needs no model, so every model gets the same prompt."""
    return len(_TOKEN.findall(text))


def normalise(text: str) -> str:
    """Fold width, case, Latin accents, subscripts, and the ways to write dates and numbers."""
    if not text.isascii():
        text = unicodedata.normalize("NFKD", _INVISIBLE.sub("", text))
        text = unicodedata.normalize("NFC", _LATIN_ACCENT.sub("", text))
    text = text.casefold().translate(_PLAIN_LETTERS)
    text = _LATEX_INDEX.sub(lambda match: match[1] or match[2] or "", text)
    text = _ISO_DATE.sub(lambda match: f"{match[3]} {_MONTHS[int(match[2])]} {match[1]}", text)
    text = THOUSANDS.sub(lambda match: match[0].replace(",", ""), text)
    text = _INITIALS.sub(lambda match: match[0].replace(".", "") + " ", text)
    return str(_ORDINAL.sub("", text))


def _pieces(text: str) -> list[str]:
    # Whole texts rarely repeat but their pieces do, so normalising piecewise is ten times faster.
    return (_SPACE_IN_INITIALS.sub(".", text) if ". " in text else text).split()


def _runs(piece: str) -> list[str]:
    if piece.isascii() and piece.isalnum() and piece[0].isalpha():
        return [piece.lower()]
    return list(_WORD.findall(normalise(piece).translate(_SIGNS)))


@lru_cache(maxsize=65_536)
def _words_of_piece(piece: str) -> tuple[str, ...]:
    return tuple([word for run in _runs(piece) for word in _split(run, pairs=True)])


@lru_cache(maxsize=65_536)
def _units_of_piece(piece: str) -> tuple[str, ...]:
    return tuple([unit for run in _runs(piece) for unit in _split(run, pairs=False)])


def _split(run: str, *, pairs: bool) -> list[str]:
    if run.isascii():
        return [run]
    if _UNSPACED_RUN.match(run):
        return _pairs(run) if pairs else list(run)
    parts = [run]
    for _ in range(_MOST_ENDINGS):
        ending = _KOREAN_ENDING.search(parts[0])
        if not ending:
            break
        parts[:1] = parts[0][: ending.start()], ending[0]
    return parts


def _pairs(run: str) -> list[str]:
    return [run[i : i + 2] for i in range(max(len(run) - 1, 1))]


@lru_cache(maxsize=4096)
def _spaced(text: str, inflected: bool) -> str:
    return f" {' '.join(map(stem, units(text)) if inflected else units(text))} "
