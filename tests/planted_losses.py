"""Simulated answers whose true loss is known, as a study's trials and as a search's rounds."""

from collections import deque
from collections.abc import Sequence
from functools import cache
from itertools import product

import numpy as np
import pandas as pd

from whichfacts.analysis.sequential import LossTest, SearchState, negligible
from whichfacts.core.conditions import FULL, NONE, Condition
from whichfacts.core.facts import Fact, Problem
from whichfacts.core.search_plan import Candidate, Limit, Search
from whichfacts.core.trials import KEY, Trials
from whichfacts.runs.search import ROUNDS_AT_ONCE, round_size, shares

ALPHA = 0.05


def answers(rng, n: int, losses: Sequence[float], changing: float = 0.0) -> np.ndarray:
    """Who is right on `n` problems: no context, the full one, and a candidate for each loss.

    A candidate breaks and fixes answers so that it loses that many points, and `changing` of its
    answers differ from the full context's; or as few as the loss allows.
    """
    accuracy = 0.75
    full = rng.random(n) < accuracy
    rows = [full & (rng.random(n) < 0.2), full]
    for loss in np.array(losses) / 100:
        changed = max(changing, abs(loss))
        broken, fixed = (changed + loss) / 2 / accuracy, (changed - loss) / 2 / (1 - accuracy)
        rows.append(np.where(full, rng.random(n) >= broken, rng.random(n) < fixed))
    return np.array(rows, dtype=float)


def trials_of(scores: np.ndarray, copies: int = 1) -> Trials:
    """A study with these `answers`, in which each question stands under `copies` ids."""
    blank = _unanswered(scores.shape[1], len(scores) - 2, copies)
    right = scores.repeat(copies, axis=1).T.ravel()
    table = blank.table.assign(correct=right, output=np.where(right, "yes", "no"))
    return Trials(table, blank.problems)


@cache
def _unanswered(n: int, candidates: int, copies: int) -> Trials:
    sizes = range(1, candidates + 1)
    names = ["none", "full", *(f"keep:planted:{k}" for k in sizes)]
    questions = np.arange(n).repeat(copies)
    facts = (Fact("a", "b", "c"),)
    problems = {
        f"p{i}": Problem(f"p{i}", f"Question {q}?", facts, ("yes",))
        for i, q in enumerate(questions)
    }
    table = pd.DataFrame(product(["planted"], problems, names, [1]), columns=KEY)
    columns = {
        **{"status": "ok", "truncated": False, "shown": ""},
        "context_tokens": np.tile([0, 1000, *sizes], len(problems)),
        "prompt_hash": [f"{q} {name}" for q, name in product(questions, names)],
    }
    return Trials(table.assign(**columns), problems)


def searched(scores: np.ndarray, limit: Limit) -> tuple[SearchState, int]:
    """The end of the command's own search on these `answers`, and its requests.

    Replies come back a round at a time, while more are asked. The first candidate is the favourite.
    """
    parts = enumerate(shares(len(scores) - 2, held_out=True), 1)
    candidates = tuple(Candidate(Condition.of("keep", "planted", k), share) for k, share in parts)
    search = Search(candidates, tuple(map(str, range(scores.shape[1]))), limit, ALPHA)
    conditions = [NONE, FULL, *(candidate.condition for candidate in candidates)]

    @cache
    def test(row: int, reach: int, none_reach: int) -> LossTest:
        losses = (scores[1] - scores[row])[:reach]
        gains = np.where(np.arange(reach) < none_reach, (scores[1] - scores[0])[:reach], np.nan)
        own = (limit, ALPHA, candidates[row - 2].share) if row else (negligible(limit), ALPHA)
        return LossTest(losses, losses, losses, gains, *own)

    asked, seen = np.zeros((2, len(scores)), dtype=int)
    under_way: deque[np.ndarray] = deque()
    while True:
        reach = np.minimum(seen, seen[1])
        gained = np.minimum(reach, reach[0] if limit.margin else 0)
        tests = {c: test(i, reach[i], gained[i]) for i, c in enumerate(conditions) if c.selection}
        race = SearchState(search, test(0, reach[0], 0), tests, int(seen[1]))
        wanted = race.wanted()
        while len(under_way) < ROUNDS_AT_ONCE:
            lacking = np.maximum([wanted.get(c, 0) for c in conditions] - asked, 0)
            if not lacking.any():
                break
            asked = asked + list(map(round_size, asked, lacking))
            under_way.append(asked)
        if not under_way:
            return race, int(asked.sum())
        seen = under_way.popleft()
