"""The options of a multiple-choice question, and where a reply names one, by letter or by text."""

from collections.abc import Mapping
from functools import lru_cache
from string import ascii_uppercase

import regex

from whichfacts.core.text import UNSPACED

_MARK = regex.compile(r"(?<!\S)\(?([A-Za-z])[.):] +")
_EDGE = rf"[[\w'\u2019+#]--[{UNSPACED}]]"
_LETTER = rf"""(?<!{_EDGE}|\w[-.]) (?:
        # "I" is mostly a pronoun, and "A" at the start of a sentence an article.
        (?!I\ \p{{Ll}} | (?<=^\W*|[.!?:\n]\W*) A\ (?!(?:is|was|and|or|because)\b)\p{{Ll}}) [A-Z]
        | (?<=^\W*|\(|(?i:\bis|:|option)\ ) [a-z] (?=[.)*:]|$)
    ) (?!{_EDGE}|[-.]\w)"""


@lru_cache(maxsize=4096)
def split_options(question: str) -> tuple[str, dict[str, str]]:
    """The question without its options, and the text of each by its letter, if it has any."""
    marks: list[regex.Match[str]] = []
    for mark in _MARK.finditer(question):
        if mark[1].upper() == "A" and len(marks) < 2:
            marks = [mark]
        elif mark[1].upper() == ascii_uppercase[len(marks) : len(marks) + 1]:
            marks.append(mark)
    if len(marks) < 2:
        return question, {}
    stops = [*(mark.start() for mark in marks[1:]), len(question)]
    options = {
        mark[1].upper(): question[mark.end() : stop].partition("\n")[0].strip(" .,;")
        for mark, stop in zip(marks, stops, strict=True)
    }
    return question[: marks[0].start()], options


def label(letter: str) -> str:
    """A name for an option that is read as one word, and is no other word's misspelling."""
    return f"Option{ascii_uppercase.index(letter) + 1}"


def labelled(question: str, options: Mapping[str, str], reply: str) -> tuple[str, list[str]]:
    """`reply` with a `label` wherever it names an option, and the letters of those, in order."""
    letters = {text.casefold(): letter for letter, text in options.items() if text}
    named: list[str] = []

    def replace(match: regex.Match[str]) -> str:
        letter = letters.get(match[0].casefold(), "") if match["text"] else match[0].upper()
        phrase = " ".join([*reply[: match.start()].split()[-1:], match[0]])
        quoted = match["letter"] and " " in phrase and phrase.lower() in question.lower()
        if letter not in options or quoted:  # as the C of "vitamin C" is
            return str(match[0])
        named.append(letter)
        return f" {label(letter)}"

    pattern = rf"""(?P<letter>{_LETTER}(?!\ \w))
        | (?<!{_EDGE}|\d[.,]|-) (?P<text>(?i:\L<texts>)) (?!{_EDGE}|[.,]\d)
        | (?P<letter>{_LETTER})"""
    flags = regex.VERBOSE | regex.VERSION1
    return regex.sub(pattern, replace, reply, flags=flags, texts=list(letters)).strip(), named
