"""Putting an `Asker` behind a model, so that whatever solver runs is journalled."""

from collections import Counter
from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from inspect_ai.model import ChatMessage, ChatMessageUser, GenerateConfig, Model, ModelOutput
from inspect_ai.solver import TaskState
from inspect_ai.tool import ToolChoice

from whichfacts.core.context import Request
from whichfacts.subjects.asking import Asker
from whichfacts.subjects.failures import RequestFailed
from whichfacts.subjects.private import sample_state
from whichfacts.subjects.replies import Reply
from whichfacts.subjects.requests import Call


@dataclass
class Solving:
    """One run of a solver on one prompt. After `begin`, its calls of the model come here.

    Attributes:
        record: The sample's own, to which each call adds: `replies` as the journal has them, and
            `sent`, whether any call held one of `marks`.
        marks: Texts by which the facts can be recognised, however a solver rewords the prompt.
        is_reference: Whether `state` is a copy, which is solved even if the sample is complete.
    """

    asker: Asker
    state: TaskState
    request: Request
    record: dict[str, Any]
    marks: Sequence[str] = ()
    is_reference: bool = False
    _made: Counter[str] = field(default_factory=Counter)

    def begin(self) -> None:
        """Take the calls of this sample from now on, until its scorers start."""
        # A solver may call `get_model().generate` as well as the `generate` that it is given, and
        # a task's setup can replace neither. Both end at this one model object.
        vars(self.asker.model).setdefault("generate", partial(_generate, self.asker.model))
        current.set(self)

    async def reply_to(self, call: Call) -> Reply:
        """The reply to one of the solver's calls.

        Raises:
            RequestFailed: There is none, so the solver has nothing to go on from.
        """
        first = self.asker.key(call)
        call = replace(call, repeat=self._made[first])
        self._made[first] += 1
        if self.marks:
            self.record["sent"] = self.record.get("sent") or any(m in call.text for m in self.marks)
        try:
            if (reply := await self.asker.reply_to(call)).error:
                raise RequestFailed(reply.error)
        except RequestFailed as failure:  # an earlier step's output is not the answer
            self.state.output = Reply("", error=str(failure)).to_output()
            raise
        self.record["replies"][self.asker.key(call) if call.repeat else first] = reply.entry
        return reply


current: ContextVar[Solving | None] = ContextVar("whichfacts solving", default=None)


async def _generate(
    model: Model,
    input: str | list[ChatMessage],
    tools: Any = (),
    tool_choice: ToolChoice | None = None,
    config: GenerateConfig | None = None,
    *others: Any,
    **named: Any,
) -> ModelOutput:
    """`Model.generate`, through the journal while one of our samples is being solved."""
    solving, state, config = current.get(), sample_state(), config or GenerateConfig()
    scoring = not state or (state.completed and not (solving and solving.is_reference))
    if scoring or not solving or solving.asker.model is not model:
        return await Model.generate(model, input, tools, tool_choice, config, *others, **named)
    messages = [ChatMessageUser(content=input)] if isinstance(input, str) else input
    tools = tools if isinstance(tools, Sequence) else [tools]
    _, replicate, temperature = solving.request
    own = config.model_dump(exclude_none=True)
    call = Call(messages, replicate, temperature, tools, tool_choice, own)
    return (await solving.reply_to(call)).to_output()
