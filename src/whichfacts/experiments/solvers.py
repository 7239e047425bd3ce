"""The solvers: the facts go into the prompt, and an answer and its reference come back."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from copy import deepcopy
from dataclasses import asdict, dataclass, field

import anyio
from inspect_ai.model import ChatMessage, ChatMessageSystem, get_model
from inspect_ai.solver import Generate, Solver, TaskState, fork, solver

from whichfacts.core import garbage
from whichfacts.core.hashing import digest
from whichfacts.core.prompts import (
    SAMPLING_TEMPERATURE,
    SYSTEM_END,
    VERBALIZERS,
    Request,
    line,
    messages,
    read_template,
)
from whichfacts.experiments.samples import SampleInput
from whichfacts.metrics.catalogue import rival_of
from whichfacts.models.client import Client, Solving, client_for, current
from whichfacts.models.failures import Halted, RequestFailed
from whichfacts.models.journal import RECORD
from whichfacts.models.requests import Reply

Solve = Callable[[TaskState], Awaitable[TaskState]]

HAS_RIVAL = "has_rival"
"""In a sample's metadata: it is scored by agreement with another replicate."""


@solver
def show_facts(temperature: float = SAMPLING_TEMPERATURE, cache: str | bool = True) -> Solver:
    """A task's setup: write the condition's facts into the prompt, for any solver that follows.

    That solver's calls are decoded and kept as `answer_with_facts` describes.
    """

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        garbage.hold(state.uuid)
        _show(state, client_for(get_model(), cache), temperature)
        return state

    return solve


async def tidy_up(state: TaskState) -> None:
    """The cleanup of a task whose setup is `show_facts`."""
    garbage.let_go(state.uuid)


@solver
def answer_with_facts(
    prompt: str | None = None, temperature: float = SAMPLING_TEMPERATURE, cache: str | bool = True
) -> Solver:
    """Ask the question with the condition's facts, and again with the full graph.

    Earlier steps of a chain shape both requests. The full-graph reply is made once per model,
    problem and replicate, and is stored in the sample, so that scorers never need the model.

    Args:
        prompt: A template with `{facts}` and `{question}`, or its file; by default the task's.
        temperature: For sampled conditions; the others use the eval's, which is 0 by default.
        cache: Whether replies are kept between runs, or the file to keep them in.
    """
    template = read_template(prompt) if prompt else None

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        own, full = _show(state, client_for(get_model(), cache), temperature, template)
        unsolved = deepcopy(state)
        state = await generate(state)
        reference = await _reference(unsolved, own, full, generate)
        own.record["reference"] = asdict(reference)
        if reference.error:  # an error, so that `inspect eval-retry` asks again
            raise RequestFailed(reference.error)
        return state

    return solve


@dataclass
class Paired:
    """How a study solves: each trial and its reference by one solver, and no failure is final.

    Attributes:
        journal: The file of the study's replies.
        inner: The user's solver; by default, one call of the model.
        trusted: Whether the model has given usable replies in this folder before.
    """

    journal: str
    inner: Solver | None = None
    trusted: bool = False
    _references: dict[Request, Reply] = field(default_factory=dict)
    _locks: dict[Request, anyio.Lock] = field(default_factory=lambda: defaultdict(anyio.Lock))

    async def solve(self, state: TaskState, generate: Generate) -> TaskState:
        """Answer one sample. A failed request is stored as its output, for a rerun to find."""
        asker, inner = client_for(get_model(), self.journal), self.inner
        if self.trusted:
            asker.trust()
        own, full = _show(state, asker, SAMPLING_TEMPERATURE)
        unsolved = deepcopy(state)
        try:
            state = await (inner(state, generate) if inner else generate(state))
        except Halted:
            raise
        except RequestFailed as failure:
            state.output = Reply("", error=str(failure)).to_output()
        again: Solve = (lambda copy: fork(copy, inner)) if inner else generate
        for name, request in {"reference": full, **_rival(state)}.items():
            async with self._locks[request]:
                if request not in self._references:
                    copy = deepcopy(unsolved)
                    self._references[request] = await _reference(copy, own, request, again)
            own.record[name] = asdict(self._references[request])
        return state


def _rival(state: TaskState) -> dict[str, Request]:
    """The reference of another replicate, which is asked for anyway, where agreement needs it."""
    if not state.metadata.get(HAS_RIVAL):
        return {}
    full, template = (
        SampleInput.from_metadata(state.metadata).reference,
        state.metadata[RECORD]["template"],
    )
    return {"rival": full.request(template, rival_of(state.epoch))}


def _show(
    state: TaskState, asker: Client, temperature: float, template: str | None = None
) -> tuple[Solving, Request]:
    """Write the prompt and begin to take the solver's calls. Also give the reference's request."""
    trial = SampleInput.from_metadata(state.metadata)
    template = template or state.metadata[RECORD]["template"]
    request, full = (
        context.request(template, state.epoch, temperature)
        for context in (trial.context, trial.reference)
    )
    earlier = current.get() if state.store.get(RECORD) else None
    _swap(state, earlier.request.prompt if earlier else state.input_text, request.prompt)
    settings, withdrawn = asker.decoding.settings, asker.decoding.withdrawn
    record = {
        "key": asker.decoding.key(*request),
        "reference_key": asker.decoding.key(*full),
        "prompt_hash": digest(request.prompt),
        "prompt": digest(template),
        "temperature": temperature,
        "decoding": {name: value for name, value in settings.items() if name not in withdrawn},
        "withheld": {name: value for name, value in settings.items() if name in withdrawn},
        "replies": earlier.record["replies"] if earlier else {},
    }
    state.store.set(RECORD, record)
    facts, style = trial.context.facts, trial.context.style
    texts = (t for f in facts for t in (VERBALIZERS[style](f), f.object, f.form and line(f, style)))
    whole = request.prompt.replace(SYSTEM_END, "\n")  # as a call's text joins its messages
    marks = [whole, *(text for text in texts if text not in state.input_text)]
    solving = Solving(asker, state, request, record, marks if facts else ())
    solving.begin()
    return solving, full


async def _reference(copy: TaskState, own: Solving, full: Request, solve: Solve) -> Reply:
    """What `solve` makes of a sample's `copy` that has the full graph in the place of its facts."""
    if not _swap(copy, own.request.prompt, full.prompt):
        return Reply("")  # an earlier step rewrote the prompt, so the facts cannot be exchanged
    Solving(own.asker, copy, full, own.record, is_reference=True).begin()
    try:
        return Reply.of((await solve(copy)).output)
    except Halted:
        raise
    except RequestFailed as failure:
        return Reply("", error=str(failure))
    finally:
        own.begin()


def _swap(state: TaskState, old: str, new: str) -> bool:
    """Put the prompt `new` in the place of `old`, if the messages still hold that."""
    (old_system, old_user), (new_system, new_user) = messages(old), messages(new)
    systems = [message for message in state.messages if message.role == "system"]
    if not _replace(state.messages, old_user, new_user):
        return False
    if old_system and not _replace(systems, old_system, new_system):
        return False
    if new_system and not old_system:
        state.messages.insert(0, ChatMessageSystem(content=new_system))
    return True


def _replace(said: Sequence[ChatMessage], old: str, new: str) -> bool:
    """Replace `old` in the last message that holds it, if one does."""
    holder = next((message for message in reversed(said) if old in message.text), None)
    if holder and old != new:
        holder.text = holder.text.replace(old, new)
    return holder is not None or old == new
