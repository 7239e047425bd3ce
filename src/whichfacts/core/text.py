"""Text as the metrics and selectors see it: normalised words, content terms and token counts."""

import calendar
import threading
import unicodedata
from functools import lru_cache
from itertools import chain

import regex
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
STOP_WORDS = frozenset(_FUNCTION_WORDS.split()) - {"us"}  # "US" is far more often the country

SHORT_ANSWER_WORDS = 12

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー"
_UNSPACED_RUN = regex.compile(rf"[{UNSPACED}]+")
_LETTER = rf"[[\p{{L}}\p{{M}}]--[{UNSPACED}]]"
# A leading number is split from its unit (4.5V); digits after a letter stay in the formula (LiO2).
_WORD = regex.compile(
    rf"[{UNSPACED}]+|\d+(?:\.\d+)?|{_LETTER}(?:{_LETTER}|\d+(?:\.\d+)?)*", regex.VERSION1
)
_NUMBER = regex.compile(r"[0-9]+(?:\.[0-9]+)?")
_INVISIBLE = regex.compile(r"\p{Cf}")
_LATIN_ACCENT = regex.compile(r"(?<=\p{Latin})\p{Mn}+")
_LATEX_INDEX = regex.compile(r"\$_\{?([\d.]+)\}?\$|_\{([\d.]+)\}|</?su[bp]>")
_ISO_DATE = regex.compile(r"\b(\d{4})-(0[1-9]|1[0-2])-([0-3]\d)\b")
_THOUSANDS = regex.compile(r"(?<![\d.,])\d{1,3}(?:,\d{3})+(?![\d]|,\d)")
_ORDINAL = regex.compile(r"(?<=\b\d+)(?:st|nd|rd|th)\b")
_INITIALS = regex.compile(r"\b(?:\p{L}\.){2,}")
_SPACE_IN_INITIALS = regex.compile(r"\.(?<=\b\p{L}\.) (?=\p{L}\.)")
_BRITISH_ISE = regex.compile(r"(?<=[a-z]{5})is(?=(?:e|ed|es|ers?|ing|ations?)$)")
_TOKEN = regex.compile(r"[A-Za-z]{1,9}|\S|\n")
_MONTHS = [name.lower() for name in calendar.month_name]
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "\u0131": "i", "æ": "ae", "œ": "oe"})

_stemmer = snowballstemmer.stemmer("english")
_stemmer_lock = threading.Lock()  # a stemmer keeps the word that it is working on


def normalise(text: str) -> str:
    """Fold width, case, Latin accents, subscripts, and the ways to write dates and numbers."""
    if not text.isascii():
        text = unicodedata.normalize("NFKD", _INVISIBLE.sub("", text))
        text = unicodedata.normalize("NFC", _LATIN_ACCENT.sub("", text))
    text = text.casefold().translate(_PLAIN_LETTERS)
    text = _LATEX_INDEX.sub(lambda match: match[1] or match[2] or "", text)
    text = _ISO_DATE.sub(lambda match: f"{match[3]} {_MONTHS[int(match[2])]} {match[1]}", text)
    text = _THOUSANDS.sub(lambda match: match[0].replace(",", ""), text)
    text = _INITIALS.sub(lambda match: match[0].replace(".", "") + " ", text)
    return str(_ORDINAL.sub("", text))


@lru_cache(maxsize=16_384)
def words(text: str) -> tuple[str, ...]:
    """The normalised words in order. A script without spaces gives its pairs of characters."""
    # Whole texts rarely repeat but their pieces do, so normalising piecewise is ten times faster.
    pieces = _SPACE_IN_INITIALS.sub(".", text).split()
    return tuple(chain.from_iterable(map(_words_of_piece, pieces)))


@lru_cache(maxsize=65_536)
def _words_of_piece(text: str) -> tuple[str, ...]:
    found: list[str] = []
    for word in _WORD.findall(normalise(text)):
        if not word.isascii() and len(word) > 2 and _UNSPACED_RUN.match(word):
            found.extend(word[i : i + 2] for i in range(len(word) - 1))
        else:
            found.append(word)
    return tuple(found)


@lru_cache(maxsize=65_536)
def stem(word: str) -> str:
    """A word without its inflection, or a number without padding zeros."""
    if _NUMBER.fullmatch(word):
        whole, _, fraction = word.partition(".")
        return f"{whole.lstrip('0') or '0'}.{fraction.rstrip('0')}".rstrip(".")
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


def is_short(answer: str) -> bool:
    """Whether a gold answer is scored by match and F1 rather than by similarity."""
    return 0 < len(words(answer)) <= SHORT_ANSWER_WORDS


def contains(text: str, phrase: str, *, inflected: bool = True) -> bool:
    """Whether the words of `phrase` occur in `text`, whole, adjacent and in order."""
    wanted = _spaced(phrase, inflected)
    if len(wanted) == 3 and _UNSPACED_RUN.match(wanted[1]):
        return wanted[1] in normalise(text)
    return bool(wanted.strip()) and wanted in _spaced(text, inflected)


@lru_cache(maxsize=4096)
def _spaced(text: str, inflected: bool) -> str:
    return f" {' '.join(stems(text) if inflected else words(text))} "


@lru_cache(maxsize=16_384)
def count_tokens(text: str) -> int:
    """An estimate of subword tokens that needs no model, so every model gets the same prompt."""
    return len(_TOKEN.findall(text))
