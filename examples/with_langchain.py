"""Record, then prune: ContextualCompressionRetriever(base_compressor=Prune(), ...)."""

import json
from pathlib import Path

from langchain_core.documents import BaseDocumentCompressor

import whichfacts


class Prune(BaseDocumentCompressor):
    budget: Path = Path("budget.json")
    traces: Path = Path("traces.jsonl")

    def compress_documents(self, documents, query, callbacks=None):
        passages = [{"text": d.page_content, "title": d.metadata.get("title")} for d in documents]
        with self.traces.open("a", encoding="utf-8") as file:
            file.write(json.dumps({"question": query, "passages": passages}) + "\n")
        ready = self.budget.exists()
        return whichfacts.prune(query, documents, budget=self.budget) if ready else documents
