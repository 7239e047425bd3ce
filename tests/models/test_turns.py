import asyncio

from whichfacts.models.client import Turns


def served(prompts, slots, cancel=()):
    """The order in which `prompts` get a slot, and the most that held one at once."""
    turns, order, holding = Turns(slots), [], []

    async def ask(prompt):
        async with turns.turn(prompt):
            order.append(prompt)
            holding.append(1)
            for _ in range(3):
                await asyncio.sleep(0)
            holding.append(-1)

    async def run():
        tasks = {prompt: asyncio.create_task(ask(prompt)) for prompt in prompts}
        await asyncio.sleep(0)
        for prompt in cancel:
            tasks[prompt].cancel()
        await asyncio.wait_for(asyncio.gather(*tasks.values(), return_exceptions=True), 10)

    asyncio.run(run())
    return "".join(order), max(sum(holding[: i + 1]) for i in range(len(holding)))


def test_waiting_prompts_go_in_sorted_order():
    assert served("zydbca", slots=2) == ("zyabcd", 2)


def test_a_cancelled_request_gives_up_its_slot_or_its_place():
    assert served("zdbca", slots=1, cancel="zb") == ("acd", 1)
