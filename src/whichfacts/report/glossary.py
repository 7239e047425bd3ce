"""The terms of a report, each explained where a reader first meets it."""

import re

from whichfacts.metrics import METRICS

_SPELLED_OUT = {
    "TRR": "triple recall rate",
    "RFS": "relation fidelity score",
    "KTC": "KG triple coverage",
}
_OF_THE_METHOD = {
    "accuracy": "the share of replies that are finished and surely give a gold answer",
    "agreement": "the share of replies that surely say the same as a reply from the full graph",
    "distance": "how far apart two outputs are in wording, from 0 for the same",
    "selector": "a rule that ranks a problem's facts, so that the top few can be kept",
    "condition": "what the model was shown: none of the graph, the full one, or a part or an edit",
    "replicate": "one run of a problem; each further one has the facts in another order",
    "floor": "how far the output moves when the full graph's facts are only reordered",
    "ceiling": "how far it moves when there is no graph",
    "recovery": "the share of what the full graph adds that a condition keeps: 0 is as with no "
    "graph, 1 as with all of it, and more is better than all of it",
    "loss": "the full context's score minus a smaller one's, in points out of 100",
    "exchangeable": "so alike that swapping the two sides within any problem would change nothing",
    "Holm": "a p-value corrected for the number of tests, so that any false finding is unlikely",
    "BH": "a p-value corrected so that few of the findings are false (Benjamini and Hochberg)",
}
_MARKUP = re.compile(r"<[^>]*>")


class Glossary:
    """The terms that one page has yet to explain."""

    def __init__(self) -> None:
        self._left = _OF_THE_METHOD | {m.label: m.meaning for m in METRICS.values()}
        del self._left["Agreement"]
        for short, long in _SPELLED_OUT.items():
            self._left[short] = f"{long}, {self._left[short]}"

    def first_in(self, html: str) -> dict[str, str]:
        """Those that `html` uses, with their meanings. They are not given again."""
        text = _MARKUP.sub(" ", html)
        used = [term for term in self._left if _pattern(term).search(text)]
        return {term: self._left.pop(term) for term in used}


def _pattern(term: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{term[0].upper()}|{term[0]}){re.escape(term[1:])}s?(?!\w)")
