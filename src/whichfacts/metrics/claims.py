"""A long answer as claims: what it states, without its headings, citations and courtesies."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import regex
from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from whichfacts.core.text import split_sentences, terms, vocabulary, words, written_words
from whichfacts.metrics.meaning.stance import final_text, is_endorsement, speak_against
from whichfacts.metrics.meaning.tokens import read

BRIEF = 20
"""The most words of a reply that is an answer, as against a piece of writing."""

_TITLE_WORDS = 6
_BULLETS = "•‣◦・ "  # those that Markdown does not know

_MARKDOWN = MarkdownIt("js-default").disable("code")  # an indented line is seldom code in a reply
_COURTESY = regex.compile(
    r"""(?:sure|certainly|of\ course|(?:that's\ a\ )?(?:good|great)\ question|thanks|thank\ you)\W*$
    | (?:I\ )?hope\ (?:this|that|it)\ help | (?:please\ )?(?:let\ me\ know|feel\ free\ to\ ask)
    | if\ you\ have\ any\ (?:\w+\ )?questions | (?:would\ you\ like|do\ you\ want)\b.*\?$""",
    regex.IGNORECASE | regex.VERBOSE,
)
_LEAD_IN = regex.compile(
    r"(?:.*\b(?:here(?:'s| is| are)|following|follows|below|includ\w+)\b.*|(?:\S+ ){0,2}\S+):",
    regex.I,
)
_WRAPPED = regex.compile(r"(?<![.!?:])\n(?=\p{Ll})")


def is_long(text: str) -> bool:
    """Whether it is compared claim by claim: over 20 words, or 40 if they are one sentence."""
    size = len(written_words(text))
    return size > 2 * BRIEF or (size > BRIEF and len(claims_of("", text)) > 1)


def closest(references: Sequence[str], reply: str) -> str:
    """Of several right answers, the one that `reply` has the largest share of."""
    return max(
        references, key=lambda own: len(terms(own) & vocabulary(reply)) / (len(terms(own)) or 1)
    )


@lru_cache(maxsize=256)
def claims_of(question: str, text: str) -> tuple[str, ...]:
    """The sentences, list items and table rows that state something, without marks or citations.

    A text in which none does is one claim.
    """
    lines = _lines(SyntaxTreeNode(_MARKDOWN.parse(final_text(question, text))))
    sentences = (own for line in lines for own in split_sentences(line.lstrip(_BULLETS)))
    stated = dict.fromkeys(sentence for sentence in sentences if _states(question, sentence))
    return tuple(stated) or (" ".join(text.split()),)


def _lines(node: SyntaxTreeNode) -> Iterator[str]:
    """The text of a Markdown block, less its headings."""
    for block in node.children:
        if block.type == "table":
            lines = (row for part in block.children for row in part.children)
            header, *rows = (list(map(_plain, row.children)) for row in lines)
            for row in rows:
                yield "; ".join(f"{name}: {cell}" for name, cell in zip(header, row, strict=True))
        elif block.type == "fence":
            yield " ".join(block.content.split())
        elif block.type not in ("heading", "paragraph"):
            yield from _lines(block)
        elif block.type == "paragraph" and not _is_title(block):
            yield from _WRAPPED.sub(" ", _plain(block)).splitlines()


def _is_title(paragraph: SyntaxTreeNode) -> bool:
    """A few words in bold that stand over more text, and neither state a thing nor take a side."""
    text, parts = _plain(paragraph), paragraph.children[0].children
    if [part.type for part in parts if _plain(part)] != ["strong"] or not paragraph.next_sibling:
        return False
    states = text.endswith((".", "!")) or ": " in text or _takes_a_side(text)
    return len(words(text)) <= _TITLE_WORDS and not states


def _plain(node: SyntaxTreeNode) -> str:
    if node.type in ("softbreak", "hardbreak"):
        return "\n"
    return "".join(map(_plain, node.children)) if node.children else node.content


def _states(question: str, sentence: str) -> bool:
    """Whether it is more than a courtesy, the question again, or the lead-in to a list."""
    if not any(map(str.isalpha, sentence)) or _COURTESY.match(sentence):
        return False
    if _LEAD_IN.fullmatch(sentence):
        return _takes_a_side(sentence)
    if sentence.endswith("?"):
        return not terms(sentence) <= vocabulary(f"question {question}")
    return words(sentence) != words(question)


def _takes_a_side(text: str) -> bool:
    return speak_against(read(text)) or any(map(is_endorsement, read(text)))
