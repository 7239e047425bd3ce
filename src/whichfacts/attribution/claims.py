"""What the full graph's answers keep saying, as against what is only their wording.

An answer is read as a set of marks: its words, and the order of its factual ones. A mark that the
full graph's answers share is a claim, and a subset keeps the answer when it keeps the claims. So
one changed name or digit counts, however alike the rest is.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise
from statistics import fmean

import regex

from whichfacts.attribution.calls import Subset
from whichfacts.core.facts import Fact, Problem
from whichfacts.core.prompts import plain
from whichfacts.core.text import STOP_WORDS, stem, stems, terms, vocabulary, words

FIRM = 0.8
USUAL = 2 / 3
MIN_AGREEMENT = 0.25
MIN_PLAIN_AGREEMENT = 0.6
"""Of answers with nothing salient in them, where a shared frame alone scores about a half."""

_DECISIVE = frozenset(
    stems(
        "yes no not never none neither true false minus zero two three four five six seven "
        "eight nine ten eleven twelve twenty thirty forty fifty hundred thousand million billion"
    )
)
_NAME = regex.compile(r"(?<=[^\s.!?][^\S\n]+\p{P}*)(?!I\b)\p{Lu}\w*|\b\p{Lu}\w*\p{Lu}\w*")
_SIGN = regex.compile(r"(?<![\w)%])[-\u2212](?=\d)")
_CONTRACTED_NOT = regex.compile(r"n['\u2019]t\b|(?<=\bcan)not\b")


@dataclass(frozen=True)
class Reading:
    """One answer.

    Attributes:
        content: Its stems, less function words.
        factual: Its numbers, negations, and words from the graph.
        salient: Those, and whatever else is capitalised like a name.
    """

    marks: frozenset[str]
    content: frozenset[str]
    factual: frozenset[str]
    salient: frozenset[str]


class Reader:
    """Reads the answers to one problem, each once."""

    def __init__(self, problem: Problem) -> None:
        self.asked = vocabulary(problem.question)
        self._notable = _DECISIVE.union(*(terms(plain(f)) for f in problem.facts))
        self._read: dict[str, Reading] = {}

    def __call__(self, text: str) -> Reading:
        if text not in self._read:
            self._read[text] = self._reading(text)
        return self._read[text]

    def _reading(self, text: str) -> Reading:
        spelled = _CONTRACTED_NOT.sub(" not", _SIGN.sub(" minus ", text))
        capitalised = words(" ".join(_NAME.findall(text)))
        names = {stem(word) for word in capitalised if word not in STOP_WORDS or len(word) == 1}
        content = [stem(word) for word in words(spelled) if word not in STOP_WORDS]
        factual = [m for m in content if m in self._notable or any(map(str.isdigit, m))]
        order = (f"{a} before {b}" for a, b in pairwise(dict.fromkeys(factual)))
        marks = frozenset((*stems(spelled), *order)) or frozenset([text.strip()])
        salient = frozenset((*factual, *names))
        return Reading(marks, frozenset(content) or marks, frozenset(factual), salient)


class Claims:
    """The claims of the full graph's answers, in the light of every answer so far.

    Attributes:
        rates: How likely each claim is to be in one more answer from the full graph.
        firm: The claims that nearly every such answer makes.
        soft: The claims that are not salient, and so may yet turn out to be wording.
        erratic: Whether adding facts, or asking again, has been seen to lose a firm claim.
    """

    def __init__(self, read: Reader, answers: Mapping[Subset, Sequence[str]], full: Subset) -> None:
        self.read = read
        self.references = references = [read(text) for text in answers[full]]
        total = len(references)
        counts = Counter(mark for reading in references for mark in reading.marks)
        salient = frozenset[str]().union(*(reading.salient for reading in references))
        self._expected = frozenset(counts).union(*map(self._unsteady, answers.values()))
        self._slack = max(sum(counts[mark] == 1 for mark in r.factual) for r in references)
        self.varies = len({reading.marks for reading in references}) > 1

        solid = {mark for mark in salient if counts[mark] >= FIRM * total}
        self._anchored = bool(solid - read.asked)
        soft = {mark for mark, count in counts.items() if count == total} - salient
        if self.varies:
            soft -= STOP_WORDS | set(map(stem, STOP_WORDS))
        seen = [(subset, read(text).marks) for subset, texts in answers.items() for text in texts]
        if self._anchored:
            soft -= _lost_by_adding(seen, [entry for entry in seen if solid <= entry[1]])
        self.erratic = bool(solid & _lost_by_adding(seen, seen))

        self.soft = frozenset(soft)
        self.firm = self.soft | solid
        usual = {mark for r in references for mark in r.factual if counts[mark] >= USUAL * total}
        self.rates = {mark: (counts[mark] + 0.5) / (total + 1) for mark in self.firm | usual}

    def _unsteady(self, texts: Sequence[str]) -> frozenset[str]:
        """The capitalised words that come and go among one subset's answers, as wording does."""
        names = [reading.salient - reading.factual for reading in map(self.read, texts)]
        return frozenset[str]().union(*(a ^ b for a, b in pairwise(names)))

    def made_by(self, text: str) -> frozenset[str]:
        """The claims that an answer makes."""
        return self.read(text).marks.intersection(self.rates)

    def added_by(self, texts: Sequence[str]) -> frozenset[str]:
        """What `texts` keep saying and the full graph's answers never do, if more than noise."""
        counts = Counter(
            mark for text in texts for mark in self.read(text).salient - self._expected
        )
        added = frozenset(mark for mark, count in counts.items() if count >= FIRM * len(texts))
        return added if len(added) > self._slack else frozenset()

    def tally(self, texts: Iterable[str]) -> Counter[str]:
        """How many of `texts` make each claim."""
        return Counter(claim for text in texts for claim in self.made_by(text))

    def similarity(self, text: str) -> float:
        """How much of its factual content an answer shares with the full graph's, on average."""
        own = self.read(text).factual
        return fmean(dice(own, reading.factual) for reading in self.references)

    @property
    def floor(self) -> float:
        """The `similarity` of the full graph's answers to one another."""
        return _agreement([reading.factual for reading in self.references])

    @property
    def too_noisy(self) -> bool:
        """Whether the full graph's answers agree on too little for anything to be lost."""
        news = [reading.salient - self.read.asked for reading in self.references]
        if self._anchored:
            return _agreement(news) < MIN_AGREEMENT
        if 2 * sum(map(bool, news)) > len(news):
            return True
        plain_words = [reading.content - self.read.asked for reading in self.references]
        return _agreement(plain_words) < MIN_PLAIN_AGREEMENT


def dice(a: frozenset[str], b: frozenset[str]) -> float:
    """The overlap of two sets, from 0 to 1."""
    return 2 * len(a & b) / (len(a) + len(b)) if a or b else 1.0


def coverage(phrase: str, marks: Collection[str]) -> float:
    """The share of the terms of `phrase` among `marks`; 0 if one of its numbers is missing."""
    wanted = terms(phrase)
    missing = [term for term in wanted if term not in marks]
    if not wanted or any(term[0].isdigit() for term in missing):
        return 0.0
    return 1 - len(missing) / len(wanted)


def likeness(a: Fact, b: Fact) -> float:
    """How alike two facts read, from 0 to 1, which it is when they have the same content."""
    same = terms(a.content) == terms(b.content)
    return 1.0 if same else dice(terms(plain(a)), terms(plain(b))) / 3


def _agreement(sets: Sequence[frozenset[str]]) -> float:
    return fmean(dice(a, b) for a, b in combinations(sets, 2))


def _lost_by_adding(
    smaller: Sequence[tuple[Subset, frozenset[str]]],
    larger: Sequence[tuple[Subset, frozenset[str]]],
) -> frozenset[str]:
    """The marks that one answer has and another lacks, though it had the same facts or more."""
    lost = (had - has for few, had in smaller for many, has in larger if few <= many)
    return frozenset[str]().union(*lost)
