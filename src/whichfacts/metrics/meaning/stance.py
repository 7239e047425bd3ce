"""Where a reply stands: what it ends on, and whether it says yes or no, declines or rejects."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import takewhile

import regex

from whichfacts.core.text import contains, normalise, stem
from whichfacts.metrics.meaning.tokens import (
    AUXILIARIES,
    FACTUAL,
    QUESTION_WORDS,
    Token,
    Tokens,
    keys,
    negations,
    news,
    read,
    word_set,
)


def _stems(text: str) -> frozenset[str]:
    return frozenset(map(stem, word_set(text)))


YES = word_set("yes yeah yep true correct ja oui si sim да 是 是的 对 はい")
NO = word_set("no nope false incorrect nein non nee nao нет 否 不是 いいえ")
QUALIFIERS = word_set("but only unless except if although though")

_REJECTIONS = _stems("""
    avoid stop discontinue cease quit withhold withdraw suspend skip omit exclude reject replace
    abandon drop ditch discard dismiss disregard ignore forget remove cancel ban prohibit forbid
    deprecate contraindicate supersede refrain except unlike swap
""")
"""They turn something down with no "not": "Avoid aspirin", "Aspirin was withdrawn"."""
_ADVERSE = _REJECTIONS | _stems("""
    wrong incorrect false mistake mistaken error typo obsolete outdated unsafe unsuitable
    inappropriate inadvisable ineffective dangerous harmful bad poor worse worst distractor
    irrelevant withdrawn withheld forbidden
""")
"""With those, what a thing is called in order to turn it down: "Aspirin is unsuitable"."""
_ENDORSEMENTS = _stems("""
    take use give start continue keep try choose pick prescribe recommend suggest advise prefer
    treat suitable appropriate choice
""")
PASSED_OVER = word_set("than over against versus vs formerly previously allergic")
"""What follows one of these is not the choice: "warfarin over aspirin"."""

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

_REASONING = regex.compile(
    r"^.*(?:</(?:think|thinking|reasoning)>|\[/THINK\])|(?:<think(?:ing)?>|\[THINK\]).*",
    regex.DOTALL,
)
_SOURCES = r"(?:references?|sources?|citations?|bibliography|works\ cited)(?:\ used|\ cited)?"
_CITATIONS = regex.compile(
    rf"""\n[\#*\ ]*{_SOURCES}(?: [:*\ ]*\n+.*(?:\n.+)* | \**:.* )  # a list of them, to its end
        (?: \n+[\ \t]*(?:[-*+•]\s|\d+[.)]\s|\[|https?://).* )*
    | \n[-*\ ]*\[\^?\d{{1,3}}\](?: :.* | \ (?!.*[.!?]$).* )
    | (?<=\S)\ ?(?: (?<!\b(?:is|are)\ ?|[:=]\ ?) \[\^?\d{{1,3}}(?:\ ?[-,;\u2013]\ ?\d{{1,3}})*\]
            (?!\()
        | 【(?:\d|[^】]*†)[^】]*】 | \(pp?\.\ ?\d[-\d\u2013]*\)
        | \(\[[^\]]*\]\(\S+\)\) | \[(?:data|id):[^\]]*\] | \[[^\[\]]*\.(?:pdf|txt|md|docx?|html?)\]
        | [(\[](?:see\ )?(?:source|doc|document|passage|ref|reference|chunk|fact)s?
            (?::|[\ _]?\#?\d)[^()\[\]]*[)\]] )""",
    regex.IGNORECASE | regex.VERBOSE | regex.MULTILINE,
)
_NEXT_QUESTION = regex.compile(r"\n[#* ]*Q(?:uestion)?\**:(.*)")
_CONCLUSION = regex.compile(
    r"""(?: (?<!\b(?:this|that|wrong|incorrect|other|another|possible|common|long)\ )
            (?:\b|_)(?:answer|correct\ (?:option|choice))[*"]*(?:\ (?:to|for)\ [^.:\n]*?)?
            (?:\ ?: | \ [-=]\  | (?:\ \w+ly)?\ (?:is|(?:would|must|should)\ be)\b)
        | (?<![^\n])[\#*\ ]*(?:final\ )?answer[*\ ]*(?=\n)
        | \b(?:conclusion|verdict|antwort|réponse|respuesta|resposta|risposta|ответ)\**\ ?:
        | (?:答案|答え|정답)(?:[:\uff1a]|是|为|は) | \\boxed | <answer>
        | \bI(?:'d|'ll|\ would|\ will)?\ (?:choose|pick|go\ with|settle\ on|conclude)\b )
    (?!\ (?:\w+ly\ )?(?:not|no\ longer|\w+ed|found|given|drawn|taken|in|from|clear|correct)\b)
    \W*?(?P<answer>[-\w].*?)(?=[.!?](?:\s|$)|[\n。]|$)""",
    regex.IGNORECASE | regex.VERBOSE,
)

_REACH = 3
_NEARBY = 10  # tokens; a reply that repeats itself may be one very long clause
_IN_ITS_PLACE = frozenset(["by", "with", "for"])
_COPULAS = frozenset(["is", "are", "was", "were", "be", "been"])
_BEFORE_A_PREDICATE = AUXILIARIES | {"best", "now", "then", "later", "since", "too"}


@lru_cache(maxsize=16_384)
def final_text(question: str, reply: str) -> str:
    """`reply` without its reasoning, its citations, and any question that it goes on to invent."""
    text = _REASONING.sub("", reply).strip()
    for asked in _NEXT_QUESTION.finditer(text):
        if not contains(asked[1], question):
            text = text[: asked.start()]
            break
    plain = _CITATIONS.sub("", text)
    if plain == text:
        return str(text)
    # What looks like a citation is the answer where there is no other: "It returns [1, 2]."
    asked = read(question)
    chooses = is_closed(question) or any(token.joint == "or" for token in asked)
    return str(plain if chooses or news(read(plain), keys(asked)) else text)


@lru_cache(maxsize=16_384)
def conclusion(reply: str) -> tuple[str, str]:
    """What `reply` last declares to be its answer, and all from there on; empty if it does not."""
    declared = list(_CONCLUSION.finditer(reply))
    if not declared:
        return "", ""
    return declared[-1]["answer"], reply[declared[-1].start("answer") :]


def is_adverse(token: Token) -> bool:
    """Whether `token` speaks against something, as "avoid" and "unsuitable" do."""
    return token.key in _ADVERSE


def speak_against(tokens: Iterable[Token]) -> bool:
    """Whether any of `tokens` is adverse, or a negation."""
    return any(is_adverse(token) or token.kind == "negation" for token in tokens)


def is_endorsement(token: Token) -> bool:
    """Whether `token` says no more than to go ahead, as "take" and "use" do."""
    return token.key in _ENDORSEMENTS


def is_rejected(tokens: Tokens, span: range) -> bool:
    """Whether `tokens` turn down what is at `span`: "stop taking X", "X is best avoided"."""
    before = _before(tokens, span.start)
    leading = [t for t in before if t.telling and t.kind != "link" and not is_endorsement(t)]
    if leading and leading[-1].key in _REJECTIONS:
        verb = leading[-1]
        # In "replaced by X" it is something else that goes, and "Stop" within a title is no verb.
        in_its_place = keys(before[before.index(verb) :]) & _IN_ITS_PLACE
        titled = verb.kind == "name" and verb != before[0] and not verb.raw.isupper()
        return not (in_its_place or titled or negations(before) or verb.raw.endswith("ed"))
    after = list(takewhile(lambda t: not t.joint, tokens[span.stop : span.stop + _NEARBY]))
    said = [t for t in after if t.telling and t.raw not in _BEFORE_A_PREDICATE]
    linked = bool(after) and after[0].raw in AUXILIARIES and bool(keys(after) & _COPULAS)
    return linked and bool(said) and said[0].kind == "word" and is_adverse(said[0])


def is_passed_over(tokens: Tokens, start: int) -> bool:
    """Whether a word shortly before `start` may set it aside: "Y is better than X"."""
    before = [token for token in _before(tokens, start) if token.telling]
    if negations(before):
        return False
    for token in reversed(before[-_REACH:]):
        if token.key in _IN_ITS_PLACE:
            break
        if token.kind != "name" and (token.key in _REJECTIONS or token.raw in PASSED_OVER):
            return True
    return False


def _before(tokens: Tokens, start: int) -> list[Token]:
    """What leads up to `start` in its clause."""
    nearby = tokens[max(start - _NEARBY, 0) : start]
    return [token for token in nearby if token.clause == tokens[start].clause]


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
        word = normalise(opening[1]) if opening else ""
        if word in YES | NO:
            return word in YES
    return None


def stance(question: str, reply: str) -> bool | None:
    """The yes or no of `reply`: outright, or by repeating the question with or without a "not"."""
    outright = yes_or_no(reply)
    if outright is not None:
        return outright
    asked, tokens = read(question), read(reply)
    if all(token.raw.lower() not in QUALIFIERS for token in tokens):
        tokens = tuple(token for token in tokens if token.clause == 1)  # the rest gives reasons
    if not is_closed(question) or not tokens or negations(asked):
        return None
    if news(tokens, keys(asked)) or declines(question, reply):
        return None
    wanted = [token.key for token in news(asked[1:], ())]
    said = [token.key for token in news(tokens, (asked[0].key,))]
    # "It does not." repeats none of the question, and "Zinc is not safe." its end.
    repeats = said == wanted[len(wanted) - len(said) :]
    if not repeats or not (said or any(t.raw in AUXILIARIES for t in tokens)):
        return None
    return negations(tokens) % 2 == 0


def is_closed(question: str) -> bool:
    """Whether `question` asks for a yes or a no."""
    asked = read(question)
    words = [token.raw.lower() for token in asked]
    return (
        bool(words)
        and words[0] in AUXILIARIES
        and not QUESTION_WORDS.intersection(words)
        and all(token.joint != "or" for token in asked)
    )
