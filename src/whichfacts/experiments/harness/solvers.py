"""The solver: put the facts into the prompt, and obtain the answer and its reference."""

from dataclasses import asdict

from inspect_ai.model import get_model
from inspect_ai.solver import Generate, Solver, TaskState, solver

from whichfacts.core.context import SAMPLING_TEMPERATURE
from whichfacts.core.hashing import digest
from whichfacts.core.prompts import read_template
from whichfacts.experiments.harness.samples import Trial
from whichfacts.subjects.asking import asker_for
from whichfacts.subjects.journal import RECORD


@solver
def answer_with_facts(
    prompt: str | None = None, temperature: float = SAMPLING_TEMPERATURE, cache: str | bool = True
) -> Solver:
    """Ask the question with the condition's facts, and again with the full graph.

    The full-graph reply is made once per model, problem and replicate, and is stored in the
    sample, so that scorers never need the model.

    Args:
        prompt: A template with `{facts}` and `{question}`, or its file; by default the task's.
        temperature: For sampled conditions; the others use the eval's, which is 0 by default.
        cache: Whether replies are kept between runs, or the file to keep them in.
    """
    replacement = read_template(prompt) if prompt else None

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        trial = Trial.from_metadata(state.metadata)
        template = replacement or state.metadata[RECORD]["template"]
        asker = asker_for(get_model(), cache)
        request = trial.context.request(template, state.epoch, temperature)
        full_request = trial.reference.request(template, state.epoch, temperature)

        state.user_prompt.text = request.prompt
        state.output = (await asker.ask(*request)).to_output(str(state.model))
        if state.output.choices:
            state.messages.append(state.output.message)
        record = {
            "reference": asdict(await asker.ask(*full_request)),
            "key": asker.decoding.key(*request),
            "reference_key": asker.decoding.key(*full_request),
            "prompt": digest(template),
            "decoding": asker.decoding.settings,
        }
        state.store.set(RECORD, record)
        return state

    return solve
