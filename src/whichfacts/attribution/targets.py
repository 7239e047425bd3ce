"""What `--target` stands for in each problem."""

from collections.abc import Sequence

from whichfacts.core.errors import InputError
from whichfacts.core.facts import Problem

_SOURCES = {"gold": "gold answers", "recorded": "a recorded `response`"}


def wordings(problem: Problem, target: str | None) -> tuple[str, ...] | None:
    """The answers of which `target` asks for any; empty if the problem has none such."""
    if target == "gold":
        return problem.answers
    if target == "recorded":
        response = problem.response
        return (response,) if response.strip() else ()
    return None if target is None else (target,)


def checked_target(target: object, problems: Sequence[Problem]) -> str | None:
    """`target` as text, if it stands for something in at least one of `problems`."""
    if target is None:
        return None
    # Inspect reads `-T target=1999` as a number, and splits a value at its commas.
    text = (",".join(map(str, target)) if isinstance(target, list) else str(target)).strip()
    if not text:
        raise InputError("The target is blank. Give an answer's text, gold or recorded.")
    if not any(wordings(problem, text) for problem in problems):
        raise InputError(
            f"No problem has {_SOURCES.get(text, 'an answer')}, which the target {text!r} needs. "
            "Add them to the data, or give the answer's text as the target."
        )
    return text
