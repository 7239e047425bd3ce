"""A metric as a value, and what it is given to score."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from whichfacts.core.facts import Fact, Problem

if TYPE_CHECKING:
    from whichfacts.metrics.lexical import Rubric


@dataclass(frozen=True)
class Case:
    """An output, and all that it can be scored against.

    Attributes:
        shown: The facts that the model was given.
        reference: The output with the full graph, for the metrics that compare with it.
        vectors: For those metrics, the unit vector of each of `cosines.texts_of`.
        entailment: Whether the entailment model may be asked what words leave open.
    """

    text: str
    shown: Sequence[Fact]
    problem: Problem
    rubric: "Rubric"
    reference: str = ""
    vectors: Mapping[str, NDArray[np.float32]] = field(default_factory=dict)
    entailment: bool = False


@dataclass(frozen=True)
class Metric:
    """A score of one output.

    Attributes:
        name: Its column in `trials.csv`.
        label: Its name in a report.
        meaning: What it measures, as in "the share of ...".
        function: It gives NaN, never 0, for a case in which the score has no meaning.
        is_judged: Whether a judge may take the place of `function`.
    """

    name: str
    label: str
    meaning: str
    function: Callable[[Case], float]
    higher_is_better: bool = True
    needs_encoder: bool = False
    is_judged: bool = False
