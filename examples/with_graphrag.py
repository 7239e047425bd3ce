"""Record, then prune, in Microsoft GraphRAG: engine.model = Pruned(engine.model)."""

import json
from pathlib import Path

import whichfacts


class Pruned:
    def __init__(self, model, budget="budget.json", traces="traces.jsonl"):
        self.model, self.budget, self.traces = model, Path(budget), Path(traces)

    async def completion_async(self, messages, **options):
        question = messages[-1]["content"]
        with self.traces.open("a", encoding="utf-8") as file:
            file.write(json.dumps({"question": question, "messages": messages}) + "\n")
        if self.budget.exists():
            messages = whichfacts.prune_prompt(question, messages, budget=self.budget)
        return await self.model.completion_async(messages=messages, **options)
