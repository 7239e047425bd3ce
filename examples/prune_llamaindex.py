"""Prune what a LlamaIndex property graph's retriever returns. Needs `pip install llama-index-core`.

    index.as_query_engine(include_text=False, node_postprocessors=[Prune(k=8)])

Without source text, such a retriever writes each edge as `subject -> relation -> object`.
"""

from llama_index.core.postprocessor.types import BaseNodePostprocessor
from llama_index.core.schema import NodeWithScore, QueryBundle, TextNode

import whichfacts


class Prune(BaseNodePostprocessor):
    """Keeps the nodes whose edges the selector keeps."""

    selector: str = "paths"
    k: int = 8

    def _postprocess_nodes(
        self, nodes: list[NodeWithScore], query_bundle: QueryBundle
    ) -> list[NodeWithScore]:
        by_triple = {tuple(node.get_content().split(" -> ", 2)): node for node in nodes}
        kept = whichfacts.prune(query_bundle.query_str, by_triple, selector=self.selector, k=self.k)
        return [by_triple[triple] for triple in kept]


if __name__ == "__main__":
    edges = [
        "Marie Curie -> BORN_IN -> Warsaw",
        "Marie Curie -> SPOUSE -> Pierre Curie",
        "Marie Curie -> DISCOVERED -> polonium",
        "Pierre Curie -> BORN_IN -> Paris",
    ]
    retrieved = [NodeWithScore(node=TextNode(text=edge)) for edge in edges]
    question = "Where was the husband of Marie Curie born?"
    for node in Prune(k=2).postprocess_nodes(retrieved, query_str=question):
        print(node.get_content())
