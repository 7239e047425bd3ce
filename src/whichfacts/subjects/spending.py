"""A limit on what a command spends. A request goes out only if its worst case still fits."""

from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from math import isfinite

import anyio
from inspect_ai.model import GenerateConfig, ModelOutput

from whichfacts.core.errors import InputError
from whichfacts.subjects.failures import Halted, http_status, is_unreachable
from whichfacts.subjects.registry import ModelSpec

_FRAME_TOKENS = 64  # what a chat template may add to a message
_POLL_SECONDS = 0.02


class Allowance:
    """US dollars for all of a command's models together, its judge included."""

    def __init__(self, limit: float, specs: Iterable[ModelSpec]) -> None:
        self.limit, self.spent, self.exhausted = limit, 0.0, False
        self._specs = {spec.model: spec for spec in specs}
        self._in_flight: list[float] = []

    @property
    def notice(self) -> str:
        """What to tell a user once it is exhausted."""
        return f"--max-cost ${self.limit:g} allows no further request (${self.spent:.4g} is spent)"

    async def pay_for(
        self,
        send: Callable[[], Awaitable[ModelOutput]],
        model: str,
        messages: Sequence[object],
        config: GenerateConfig,
    ) -> ModelOutput:
        """Send one request, holding back its worst case until its real cost is known.

        Raises:
            Halted: That does not fit, though no other request is in flight to be lost.
        """
        spec = self._specs[model]
        # No token is shorter than a byte.
        most_in = sum(len(_text(part).encode()) + _FRAME_TOKENS for part in messages)
        cost = worst = spec.cost(most_in, (config.max_tokens or 0) * (config.num_choices or 1))
        while self.exhausted or self.spent + sum(self._in_flight) + worst > self.limit:
            if not self._in_flight:
                self.exhausted = True
                raise Halted(self.notice)
            await anyio.sleep(_POLL_SECONDS)
        self._in_flight.append(worst)
        try:
            output = await send()
            if usage := output.usage:
                cached = (usage.input_tokens_cache_read or 0) + (
                    usage.input_tokens_cache_write or 0
                )
                read = usage.input_tokens + cached
                cost = spec.cost(read, max(usage.output_tokens, usage.total_tokens - read))
            return output
        except Exception as error:
            if http_status(error) or is_unreachable(error):  # a time-out may still be billed
                cost = 0.0
            raise
        finally:
            self._in_flight.remove(worst)
            self.spent += cost


in_force: ContextVar[Allowance | None] = ContextVar("whichfacts allowance", default=None)


@contextmanager
def at_most(dollars: object, specs: Sequence[ModelSpec]) -> Iterator[Allowance | None]:
    """Limit every `Asker` within the block to `dollars` in all; None is no limit.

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
