"""Whether a reply says yes, says no, or declines to answer."""

from functools import lru_cache

import regex

from whichfacts.core.text import normalise
from whichfacts.metrics.meaning import lexicon
from whichfacts.metrics.meaning.tokens import FACTUAL, keys, news, read

_DECLINING = regex.compile(
    r"""\b(?:I|we)\b(?:'m|\ \w+){0,2}?(?:\ can'?t|\ cannot|n't|\ not|\ unable|\ no)\b(?:\ \w+){0,4}?
        \ (?:know|say|tell|help|answer|determine|provide|find|assist|comply|idea|sure|certain
            |aware|access|information|do\ that|discuss|share|fulfil+)\b
    | \b(?:no|not\ enough|not\ sufficient|insufficient)\ (?:\w+\ )?(?:information|idea|mention)\b
    | (?:\bnot|n't|cannot|unable\ to|impossible\ to)\ (?:be\ |possible\ to\ |explicitly\ )?
        (?:determined?|answer(?:ed)?|specif(?:y|ied)|mention(?:ed)?|stated|know|say|tell|sure)\b
    | (?:\bnot|n't)\ (?:provide|contain|include|give)\ (?:\w+\ ){0,2}(?:information|answer)
    | \b(?:answer|information)\b(?:\ \w+){0,4}\ not\ (?:provided|available|given|known)
    | ^\W*(?:(?:the\ answer|it|this|that)\ is\ )?(?:unknown|unclear|n/a|unanswerable)\W*$
    | \bich\ wei(?:ß|ss)\ (?:es\ )?nicht | \bje\ ne\ sais\ pas | \bno\ (?:lo\ )?sé\b | \bnão\ sei
    | \bnon\ lo\ so\b | не\ знаю | 不知道 | 无法回答 | わかりません | 分かりません""",
    regex.IGNORECASE | regex.VERBOSE,
)
_APOLOGY = regex.compile(r"\b(?:sorry|apologi[sz]e|afraid)\b", regex.I)
_PARTS = regex.compile(r"[.!?;\n]+(?:\s|$)|,? \b(?:but|however|though|although)\b,?", regex.I)
_PREAMBLE = regex.compile(
    r"""^\W*(?: [^.!?\n]*?\b(?:answer|statement|claim)\b[^.!?\n]*?(?:\ is:?|:)
    | (?:based\ on|according\ to)[^,]*, | \w+ly, | indeed, | (?:it|that|this)(?:\ is|'s) )""",
    regex.IGNORECASE | regex.VERBOSE,
)
_OPENING = regex.compile(
    r"^\W*(\p{L}+)\b[*\"']*(?= ?[^\w '-]| -| *$| (?:it|he|she|they|there|the)\b)", regex.IGNORECASE
)


@lru_cache(maxsize=16_384)
def _declining_parts(reply: str) -> tuple[bool, tuple[str, ...]]:
    """Whether `reply` opens by declining, and those of its parts that do anything else."""
    parts = [part for part in _PARTS.split(reply.replace("\u2019", "'")) if part.strip()]
    parts = [part for part in parts if _DECLINING.search(part) or not _only_apologises(part)]
    rest = tuple(part for part in parts if not _DECLINING.search(part))
    return not parts or parts[0] not in rest, rest


def _only_apologises(part: str) -> bool:
    return bool(_APOLOGY.search(part)) and len(news(read(part), ())) <= 1


def declines(question: str, reply: str) -> bool:
    """Whether `reply` is empty, refuses, or says that it does not know, and then names nothing."""
    opens_so, rest = _declining_parts(reply)
    if not opens_so or _quotes_a_refusal(question, reply):
        return False
    said = news(read(". ".join(rest)), keys(read(question)))
    return not any(token.kind in FACTUAL for token in said)


def only_declines(question: str, reply: str) -> bool:
    """Whether `reply` has nothing in it but a refusal."""
    opens_so, rest = _declining_parts(reply)
    return opens_so and not rest and not _quotes_a_refusal(question, reply)


def _quotes_a_refusal(question: str, reply: str) -> bool:
    """Whether the refusal is the question's own, as in a song called "I Can't Help Myself"."""
    quoted = {match[0].lower() for match in _DECLINING.finditer(question)}
    said = {match[0].lower() for match in _DECLINING.finditer(reply)}
    return bool(said) and said <= quoted


def yes_or_no(text: str) -> bool | None:
    """True if `text` opens with a yes, False with a no."""
    for start in (text, _PREAMBLE.sub("", text)):
        opening = _OPENING.match(start)
        if opening and (word := normalise(opening[1])) in lexicon.YES | lexicon.NO:
            return word in lexicon.YES
    return None


def stance(question: str, reply: str) -> bool | None:
    """The yes or no of `reply`: outright, or by repeating the question with or without a "not"."""
    if (outright := yes_or_no(reply)) is not None:
        return outright
    asked, tokens = read(question), read(reply)
    if all(token.raw.lower() not in lexicon.QUALIFIERS for token in tokens):
        tokens = tuple(token for token in tokens if token.clause == 1)  # the rest gives reasons
    if not is_closed(question) or not tokens or any(t.kind == "negation" for t in asked):
        return None
    if news(tokens, keys(asked)) or declines(question, reply):
        return None
    wanted = [token.key for token in news(asked[1:], ())]
    said = [token.key for token in news(tokens, (asked[0].key,))]
    # "It does not." repeats none of the question, and "Zinc is not safe." its end.
    repeats = said == wanted[len(wanted) - len(said) :]
    if not repeats or not (said or any(t.raw in lexicon.AUXILIARIES for t in tokens)):
        return None
    return sum(token.kind == "negation" for token in tokens) % 2 == 0


def is_closed(question: str) -> bool:
    """Whether `question` asks for a yes or a no."""
    asked = read(question)
    words = [token.raw.lower() for token in asked]
    return (
        bool(words)
        and words[0] in lexicon.AUXILIARIES
        and not lexicon.QUESTION_WORDS.intersection(words)
        and all(token.joint != "or" for token in asked)
    )
