"""A limit on what a command spends. A request goes out only if its worst case still fits."""

from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from math import isfinite

import anyio
from inspect_ai.model import GenerateConfig, Model, ModelOutput

from whichfacts.core.errors import InputError
from whichfacts.models.registry import ModelSpec
from whichfacts.models.requests import Halted, http_status, is_unreachable
from whichfacts.models.windows import input_tokens

_FRAME_TOKENS = 64  # what a chat template may add to a message
_CACHE_WRITE = 2  # times the price of input: Anthropic's dearest, for an hour's keeping
_FREE_WRITES = ("google/", "hf/", "ollama/", "vllm/")
_POLL_SECONDS = 0.02


class Allowance:
    """US dollars for all of a command's models together, its judge included."""

    def __init__(self, limit: float, specs: Iterable[ModelSpec]) -> None:
        self.limit, self.spent, self.exhausted = limit, 0.0, False
        self._specs = list(specs)
        self._in_flight: list[float] = []

    @property
    def notice(self) -> str:
        """What to tell a user once it is exhausted."""
        return f"--max-cost ${self.limit:g} allows no further request (${self.spent:.4g} is spent)"

    async def pay_for(
        self,
        send: Callable[[], Awaitable[ModelOutput]],
        model: Model,
        messages: Sequence[object],
        config: GenerateConfig,
    ) -> ModelOutput:
        """Send one request, holding back its worst case until its real cost is known.

        Raises:
            Halted: That does not fit, though no other request is in flight to be lost.
        """
        # No token is shorter than a byte.
        most_in = sum(len(_text(part).encode()) + _FRAME_TOKENS for part in messages)
        most_out = (config.max_tokens or 0) * (config.num_choices or 1)
        if not str(model).startswith(_FREE_WRITES):
            most_in *= _CACHE_WRITE
        cost = worst = self._cost(model, most_in, most_out)
        while self.exhausted or self.spent + sum(self._in_flight) + worst > self.limit:
            if not self._in_flight:
                self.exhausted = True
                raise Halted(self.notice)
            await anyio.sleep(_POLL_SECONDS)
        self._in_flight.append(worst)
        try:
            output = await send()
            usage, read = output.usage, input_tokens(output)
            if usage and read:
                surcharge = (_CACHE_WRITE - 1) * (usage.input_tokens_cache_write or 0)
                written = max(usage.output_tokens, usage.total_tokens - read)
                cost = self._cost(model, read + surcharge, written)
            return output
        except Exception as error:
            if http_status(error) or is_unreachable(error):  # a time-out may still be billed
                cost = 0.0
            raise
        finally:
            self._in_flight.remove(worst)
            self.spent += cost

    def _cost(self, model: Model, tokens_in: int, tokens_out: int) -> float:
        """By the model's own entry. A model and its judge may share a model string."""
        named = [spec for spec in self._specs if spec.model == str(model)]
        setting = (model.explicit_base_url, bool(model.config.batch))
        own = [spec for spec in named if (spec.base_url, spec.batched) == setting]
        return max(spec.cost(tokens_in, tokens_out) for spec in own or named)


in_force: ContextVar[Allowance | None] = ContextVar("whichfacts allowance", default=None)


@contextmanager
def at_most(dollars: object, specs: Sequence[ModelSpec]) -> Iterator[Allowance | None]:
    """Limit every `Client` within the block to `dollars` in all; None is no limit.

    Raises:
        InputError: It is not an amount, or one of `specs` has no price.
    """
    allowance = None if dollars is None else Allowance(_amount(dollars), specs)
    for spec in specs if allowance else ():
        if not spec.price:
            raise InputError(
                f"--max-cost needs the price of {spec.name!r}. Give its registry entry "
                "price = { input = X, output = Y }, in US dollars per million tokens."
            )
    token = in_force.set(allowance)
    try:
        yield allowance
    finally:
        in_force.reset(token)


def _amount(dollars: object) -> float:
    try:
        amount = float(str(dollars).removeprefix("$"))
    except ValueError:
        amount = -1.0
    if not isfinite(amount) or amount < 0:
        raise InputError(f"--max-cost must be US dollars, such as 2.50; got {dollars!r}.")
    return amount


def _text(part: object) -> str:
    """A message's words, or a tool's description."""
    return str(getattr(part, "text", part))
