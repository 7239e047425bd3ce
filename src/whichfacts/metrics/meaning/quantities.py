"""One spelling for each date, number and bound, and whether two measures are equal."""

import calendar
import unicodedata
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from functools import cache, lru_cache
from math import isclose
from typing import Any

import regex
from dateutil import parser
from text_to_num import alpha2digit

from whichfacts.core.text import THOUSANDS

MONTHS = tuple(calendar.month_name[1:])

_FLAGS = regex.IGNORECASE | regex.VERBOSE
_MONTH = "(?:{})\\b\\.?".format(
    "|".join([*calendar.month_name[1:], *calendar.month_abbr[1:], "Sept"])
)
_DAY = r"[0-3]?\d(?:st|nd|rd|th)?\b"
_DATE = regex.compile(
    rf"""\b(?: (?P<iso>\d{{4}}[-/]\d\d?[-/]\d\d?|(?:1[5-9]|20)\d\d\.\ ?[01]?\d\.\ ?[0-3]?\d\b)
        (?:[T\ ]00:00(?::00(?:\.0+)?)?(?:Z|\+00:00)?)?(?!\d)
    | (?:1[3-9]|2\d|3[01])[./-]\d\d?[./-]\d{{4}}\b | \d\d?/(?:1[3-9]|2\d|3[01])/\d{{4}}\b
    | (?P<dotted>[0-3]?\d\.\ ?[01]?\d\.\ ?(?:1[5-9]|20)\d\d)\b
    | {_DAY}[\ -](?:of\ )?{_MONTH}(?:(?:\ ?,)?[\ -]\d{{4}}\b)?
    | {_MONTH}\ (?:the\ )?{_DAY}(?:\ ?,?\ ?\d{{4}}\b)? | {_MONTH},?\ (?:of\ )?\d{{4}}\b )""",
    _FLAGS,
)
_CJK_DATE = regex.compile(r"(?:(\d{4}) ?[年년] ?)?(1[0-2]|0?[1-9]) ?[月월](?: ?(\d\d?) ?[日号일])?")
_CJK_DIGIT = "[\u3007零一二两兩三四五六七八九十百千万萬亿億]"
_COUNTER = "[个個位名人次回只条件台本张枚匹种年月日号天岁歳层米元円つ]"
# Alone within a word, a numeral is no number: 四川 is a province, and 一起 means "together".
_CJK_NUMBER = regex.compile(
    rf"""(?P<percent>百分之)?(?P<number>
    (?:\d[\d.]*(?:{_CJK_DIGIT}|[천만억]))+\d* | {_CJK_DIGIT}{{2,}}
    | {_CJK_DIGIT}(?={_COUNTER}) | (?<=^|\P{{Han}}|[是有为為约共之]){_CJK_DIGIT}(?!\p{{Han}}) )""",
    _FLAGS,
)
_HANGUL_POWERS = str.maketrans("천만억两", "千万億二")
_MYRIAD = 10_000
# Dots or spaces group thousands only where they repeat, before a decimal comma, or as in 1 000.
_GROUPED = regex.compile(
    r"(?<![\d.,])[1-9]\d{0,2}([. ])\d{3}(?:(?:\1\d{3})+|(?=,\d)|(?<= 0\d\d))(?!\.?\d)"
)
_DECIMAL_COMMA = regex.compile(r"(?<=(?<![\w.,]|[(\[{]-?(?=[\d,]+[)\]}]))\d+),(?=\d++(?![.,]\d))")
_POWERS = {"hundred": 2, "thousand": 3, "million": 6, "billion": 9, "bn": 9, "trillion": 12}
_SCALED = regex.compile(rf"(\d+(?:\.\d+)?|\ba)[ -]?({'|'.join(_POWERS)})\b", _FLAGS)
_YEARS = regex.compile(r"\b((1\d|20)\d\d)-(\d\d)\b(?![-/])")
_PRONOUN_ONE = regex.compile(r"\b(?:(no)[ -]one|(?<=\b(?:the|this|that|which) )one)\b", regex.I)
_SPOKEN_YEAR = regex.compile(r"\b(1[1-9]|20) (\d\d)\b")
_NONE = regex.compile(r"^none(?=\W*$)", _FLAGS)
_PORTION = regex.compile(r"(?<!half\ )\b(?:a|one)\ (dozen)\b|^(?:a\ |one[ -])?half(?=\W*$)", _FLAGS)
_KILO = regex.compile(r"(?<![\w.])(\d+(?:\.\d+)?)k\b")
_CLOCK = regex.compile(r"\b(1[0-2]|0?\d)(:\d\d)?\ ?([ap])m\b", _FLAGS)
_FRACTION = regex.compile(r"(?<![\d/.])([1-9])[/\u2044]([2458]|10)(?![\d/])")
_MINUS = regex.compile(r"\b(?:minus|negative)\ (?=\d)", _FLAGS)
_BELOW_ZERO = regex.compile(r"(\d[\d.]*(?:\ ?°\w?|\ degrees?)?)\ below\ 0\b", _FLAGS)
_DEGREES = regex.compile(
    r"(?<=\d)\ ?(?:°|degrees?\b)(?:\ ?(?:(?P<scale>[CF])(?:elsius|entigrade|ahrenheit)?)\b)?",
    _FLAGS,
)
_BOUNDS = {
    "≤": r"<=|at\ most|up\ to|not?\ (?:more|greater|higher)\ than",
    "≥": r">=|at\ least|not?\ (?:less|fewer|lower)\ than",
    "<": r"(?:less|fewer|lower|smaller)\ than|under|below",
    ">": r"(?:more|greater|higher|larger)\ than|over|above",
}
_BOUND = regex.compile(
    rf"(?<!\p{{L}})(?:{'|'.join(f'({form})' for form in _BOUNDS.values())})(?=\ ?[-\p{{Sc}}]?\d)",
    _FLAGS,
)
_PRICE = regex.compile(r"([$€£])\ ?(\d+(?:\.\d+)?)", _FLAGS)
_CURRENCIES = {"$": "dollars", "€": "euros", "£": "pounds"}
_PERCENT = regex.compile(r"\ ?%|\bper\ cent\b", _FLAGS)
_DIGIT = regex.compile(r"\d")
_DEFAULT_DATE = datetime(2000, 1, 1)  # a leap year, so that 29 February needs none


def respell(text: str) -> str:
    """`text` with numbers in digits, dates as "9 March 1874", and bounds as symbols."""
    text = _PRONOUN_ONE.sub(lambda match: "nobody" if match[1] else "", text)
    text = _GROUPED.sub(lambda match: match[0].replace(match[1], ""), text)
    text = THOUSANDS.sub(lambda match: match[0].replace(",", ""), text)
    text = _DECIMAL_COMMA.sub(".", text)
    if not text.isascii():
        text = _CJK_DATE.sub(_cjk_date, _CJK_NUMBER.sub(_cjk_number, text))
    text = _PORTION.sub(lambda match: "12" if match[1] else "0.5", text)
    text = _KILO.sub(r"\1 thousand", text)
    written = _SCALED.sub(_scaled, _NONE.sub("0", text))
    text = alpha2digit(written, "en", threshold=0)
    text = _SPOKEN_YEAR.sub(lambda m: m[0] if m[0] in written else m[1] + m[2], text)
    if not _DIGIT.search(text):
        return text
    text = _YEARS.sub(_years, _DATE.sub(_date, text))
    text = _CLOCK.sub(_clock, text)
    text = _FRACTION.sub(lambda match: str(int(match[1]) / int(match[2])), text)
    text = _BELOW_ZERO.sub(r"-\1", _MINUS.sub("-", text))
    text = _DEGREES.sub(lambda m: f" deg{m['scale'].upper()}" if m["scale"] else " degrees", text)
    text = _BOUND.sub(lambda match: f" {list(_BOUNDS)[match.lastindex - 1]} ", text)
    text = _PRICE.sub(lambda match: f"{match[2]} {_CURRENCIES[match[1]]}", text)
    return str(_PERCENT.sub(" percent", text))


def _cjk_number(match: regex.Match[str]) -> str:
    """Digits for 一八七四, 一万二千 or 1.2万."""
    total = group = digits = Decimal(0)
    for part in regex.findall(r"\d+(?:\.\d+)?|[^.]", match["number"].translate(_HANGUL_POWERS)):
        value = Decimal(part if part[0].isdecimal() else int(unicodedata.numeric(part)))
        if part[0].isdecimal() or value < 10:
            digits = 10 * digits + value
        elif value < _MYRIAD:
            group, digits = group + (digits or 1) * value, Decimal(0)
        else:
            total += (group + digits or 1) * value
            group = digits = Decimal(0)
    return f"{(total + group + digits).normalize():f}{'%' if match['percent'] else ''}"


def _cjk_date(match: regex.Match[str]) -> str:
    year, month, day = match.groups("")
    return f" {day} {calendar.month_name[int(month)]} {year} "


def _scaled(match: regex.Match[str]) -> str:
    if match[1].isalpha():
        return f"one {match[2]}"
    return f"{Decimal(match[1]).scaleb(_POWERS[match[2].casefold()]):f}"


def _clock(match: regex.Match[str]) -> str:
    hour = int(match[1]) % 12
    if match[3].lower() == "p":
        hour += 12
    return f"{hour}{match[2] or ':00'}"


def _years(match: regex.Match[str]) -> str:
    """1939-45 in full. 2004-09 may be a month, and stays."""
    end = match[2] + match[3]
    return f"{match[1]}-{end}" if end > match[1] and int(match[3]) > 12 else str(match[0])


def _date(match: regex.Match[str]) -> str:
    written = match["iso"] or match[0]
    numbers = regex.findall(r"\d+", written)
    with suppress(ValueError, OverflowError):
        plain = regex.sub(r"\bthe\b|(?<=\d\.) ", "", written)
        # Wherever dates are written with dots, the day comes first.
        date = parser.parse(plain, default=_DEFAULT_DATE, dayfirst=bool(match["dotted"]))
        day = [str(date.day)] if any(len(number) <= 2 for number in numbers) else []
        year = [number for number in numbers if len(number) == 4]
        if not day or date.day in map(int, numbers):
            return " ".join([*day, calendar.month_name[date.month], *year])
    return str(match[0])


@lru_cache(maxsize=4096)
def equal_measures(value: str, unit: str, other_value: str, other_unit: str) -> bool | None:
    """Whether two measures are the same amount. None unless both units are units."""
    if "degrees" in (unit, other_unit):  # of a scale that was left unsaid
        vague = unit.startswith("deg") and other_unit.startswith("deg")
        return value == other_value if vague else None
    one, other = _measure(value, unit), _measure(other_value, other_unit)
    if one is None or other is None:
        return None
    return bool(one.units == other.units) and isclose(one.magnitude, other.magnitude)


def _measure(value: str, unit: str) -> Any:
    from pint import PintError

    for spelling in (unit, unit.lower()):  # as written first: a mW is not a MW
        with suppress(PintError, ValueError, AttributeError):
            return _registry().Quantity(float(value), spelling).to_base_units()
    return None


@cache
def _registry() -> Any:
    from pint import UnitRegistry  # takes a second, and most answers have no unit

    return UnitRegistry()
