"""Record, then prune: LightRAG(llm_model_func=pruned(your_model_function), ...)."""

import json
from pathlib import Path

import whichfacts


def pruned(model, budget="budget.json", traces="traces.jsonl"):
    async def ask(prompt, system_prompt=None, **options):
        if "Document Chunks" in (system_prompt or ""):  # an answer, and no step of indexing
            with Path(traces).open("a", encoding="utf-8") as file:
                file.write(json.dumps({"question": prompt, "system": system_prompt}) + "\n")
            if Path(budget).exists():
                system_prompt = whichfacts.prune_prompt(prompt, system_prompt, budget=budget)
        return await model(prompt, system_prompt=system_prompt, **options)

    return ask
