"""The solvers: the facts go into the prompt, and an answer and its reference come back."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from copy import deepcopy
from itertools import zip_longest

import anyio
from inspect_ai.model import ChatMessage, get_model
from inspect_ai.solver import Generate, Solver, TaskState, fork, solver

from whichfacts.core import garbage
from whichfacts.core.hashing import digest
from whichfacts.core.prompts import (
    SAMPLING_TEMPERATURE,
    VERBALIZERS,
    Context,
    Request,
    line,
    read_template,
    turns,
)
from whichfacts.experiments.samples import RERUN, SampleInput
from whichfacts.metrics.catalogue import rival_of
from whichfacts.metrics.claims import is_long
from whichfacts.models.client import Client, SampleRecord, Solving, client_for, current
from whichfacts.models.journal import RECORD
from whichfacts.models.requests import Halted, Reply, RequestFailed, chat

Solve = Callable[[TaskState], Awaitable[TaskState]]


@solver
def show_facts(temperature: float | None = None, cache: str | bool = True) -> Solver:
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
    prompt: str | None = None, temperature: float | None = None, cache: str | bool = True
) -> Solver:
    """Ask the question with the condition's facts, and again with the full graph.

    Earlier steps of a chain shape both requests. The full-graph reply is made once per model,
    problem and replicate, and is stored in the sample, so that scorers never need the model.

    Args:
        prompt: A template with `{facts}` and `{question}`, or its file; by default the task's.
        temperature: For sampled conditions, 0.7 by default. The others use the eval's, or 0.
        cache: Whether replies are kept between runs, or the file to keep them in.
    """
    return answering(cache, read_template(prompt) if prompt else None, temperature)


def answering(
    cache: str | bool,
    template: str | None = None,
    temperature: float | None = None,
    *,
    own: Solver | None = None,
    in_study: bool = False,
    trusted: bool = False,
    may_overflow: bool = False,
) -> Solver:
    """The body of `answer_with_facts`, with what a study adds to it.

    Args:
        own: The user's solver, in the place of one call of the model.
        in_study: A failed request is then stored as the sample's output, for a rerun to find.
            Otherwise it is the sample's error, so that `inspect eval-retry` asks again. No step
            comes before a study's solver, so its conditions can share each reference.
        trusted: Whether the model has given usable replies in this folder before.
        may_overflow: Whether the run is of use even if the full context never fits.
    """
    shared: dict[Request, Reply] = {}
    locks: defaultdict[Request, anyio.Lock] = defaultdict(anyio.Lock)

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        client = client_for(get_model(), cache)
        client.expects_overflow = may_overflow
        if trusted:
            client.trust()
        solving, full, rival = _show(state, client, temperature, template)
        record = solving.record
        # Copying a state is dear, and most of a study's samples find their references made.
        all_made = all(request in shared for request in (full, rival) if request)
        unsolved = state if all_made else deepcopy(state)

        async def reference(request: Request) -> Reply:
            again: Solve = (lambda copy: fork(copy, own)) if own else generate
            if not in_study:
                return await _reference(unsolved, solving, request, again)
            async with locks[request]:
                if request not in shared:
                    shared[request] = await _reference(deepcopy(unsolved), solving, request, again)
            return shared[request]

        try:
            state = await (own(state, generate) if own else generate(state))
        except RequestFailed as failure:
            if isinstance(failure, Halted) or not in_study:
                raise
            state.output = Reply("", error=str(failure)).to_output()
        record.reference = await reference(full)
        if record.reference.error and not in_study:
            raise RequestFailed(record.reference.error)
        if (
            rival
            and in_study
            and (state.metadata[RERUN] == "always" or is_long(record.reference.text))
        ):
            record.rival = await reference(rival)
        return state

    return solve


def _show(
    state: TaskState, client: Client, temperature: float | None, template: str | None = None
) -> tuple[Solving, Request, Request | None]:
    """Write the prompt, and begin to take the solver's calls.

    Also gives the request of the reference and, where agreement needs it, of another replicate's.
    """
    trial = SampleInput.from_metadata(state.metadata)
    template = template or state.metadata[RECORD]["template"]
    if temperature is None:
        temperature = SAMPLING_TEMPERATURE
    request = trial.context.request(template, state.epoch, temperature)
    full = trial.reference.request(template, state.epoch, temperature)
    rival = None
    if state.metadata.get(RERUN):
        rival = trial.reference.request(template, rival_of(state.epoch), temperature)
    earlier = current.get() if RECORD in state.store else None
    _swap(state, earlier.request.prompt if earlier else state.input_text, request.prompt)
    decoding = client.decoding
    record = SampleRecord(
        key=decoding.key(*request),
        reference_key=decoding.key(*full),
        prompt_hash=digest(request.prompt),
        prompt=digest(template),
        temperature=request.temperature,
        decoding={n: v for n, v in decoding.settings.items() if n not in decoding.withdrawn},
        withheld={n: v for n, v in decoding.settings.items() if n in decoding.withdrawn},
    )
    if earlier:
        record.replies = earlier.record.replies
    state.store.set(RECORD, record)
    sent = decoding.request_config(state.epoch, request.temperature)
    state.metadata["decoding"] = ", ".join(
        f"{name}={value}" for name, value in sorted(sent.items())
    )
    solving = Solving(client, state, request, record, _marks(trial.context, request))
    solving.begin()
    return solving, full, rival


def _marks(context: Context, request: Request) -> list[str]:
    """Texts by which the facts can be recognised in a call, however a solver rewords the prompt."""
    if not context.facts:
        return []
    texts = []
    for fact in context.facts:
        texts += [VERBALIZERS[context.style](fact), fact.object]
        if fact.form:
            texts.append(line(fact, context.style))
    whole = "\n".join(turn.text for turn in turns(request.prompt))  # as a call's text does
    return [whole, *(text for text in texts if text not in context.problem.question)]


async def _reference(copy: TaskState, trial: Solving, full: Request, solve: Solve) -> Reply:
    """What `solve` makes of a sample's `copy` that has the full graph in the place of its facts."""
    if not _swap(copy, trial.request.prompt, full.prompt):
        return Reply("")  # an earlier step rewrote the prompt, so the facts cannot be exchanged
    Solving(trial.client, copy, full, trial.record, is_reference=True).begin()
    try:
        return Reply.of((await solve(copy)).output)
    except Halted:
        raise
    except RequestFailed as failure:
        return Reply("", error=str(failure))
    finally:
        trial.begin()


def _swap(state: TaskState, old: str, new: str) -> bool:
    """Put the prompt `new` in the place of `old`, if the messages still hold that."""
    systems = [message for message in state.messages if message.role == "system"]
    for was, now in zip_longest(reversed(turns(old)), reversed(chat(new))):
        if was is None:
            state.messages.insert(0, now)
            continue
        holders = systems if was.role == "system" else state.messages
        if not _replace(holders, was.text, now.text if now else ""):
            return False
    return True


def _replace(said: Sequence[ChatMessage], old: str, new: str) -> bool:
    """Replace `old` in the last message that holds it, if one does."""
    holder = next((message for message in reversed(said) if old in message.text), None)
    if holder and old != new:
        holder.text = holder.text.replace(old, new)
    return holder is not None or old == new
