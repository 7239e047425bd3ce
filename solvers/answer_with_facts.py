"""inspect eval tasks/topk.py --solver solvers/answer_with_facts.py -S prompt=prompt.txt"""

from inspect_ai.solver import Solver, solver

from whichfacts.experiments import solvers


@solver
def answer_with_facts(
    prompt: str | None = None, temperature: float | None = None, cache: str | bool = True
) -> Solver:
    """Ask the question with the condition's facts, and store the full-graph reference.

    Args:
        prompt: A template with `{facts}` and `{question}`, or its file; by default the task's.
        temperature: For sampled conditions; 0.7 by default.
        cache: Whether replies are kept between runs, or the file to keep them in.
    """
    return solvers.answer_with_facts(prompt, temperature, cache)
