"""Record, then prune: index.as_query_engine(node_postprocessors=[Prune()])."""

import json
from pathlib import Path

from llama_index.core.postprocessor.types import BaseNodePostprocessor

import whichfacts


class Prune(BaseNodePostprocessor):
    budget: Path = Path("budget.json")
    traces: Path = Path("traces.jsonl")

    def _postprocess_nodes(self, nodes, query_bundle):
        asked, ready = query_bundle.query_str, self.budget.exists()
        passages = [{"text": node.text, "title": node.metadata.get("title")} for node in nodes]
        with self.traces.open("a", encoding="utf-8") as file:
            file.write(json.dumps({"question": asked, "passages": passages}) + "\n")
        return whichfacts.prune(asked, nodes, budget=self.budget) if ready else nodes
