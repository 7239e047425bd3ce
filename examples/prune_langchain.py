"""Prune what a LangChain retriever returns. Needs `pip install langchain-core`.

Each document is one edge, with its subject, relation and object in its metadata.
"""

from langchain_core.documents import Document
from langchain_core.runnables import Runnable, RunnableLambda, RunnablePassthrough

import whichfacts


def pruned(retriever: Runnable, selector: str = "paths", k: int = 8) -> Runnable:
    """`retriever`, giving only the documents that the selector keeps."""

    def keep(found: dict) -> list[Document]:
        # prune gives back the objects that it was given, so a document can travel with its triple.
        triples = [{**each.metadata, "document": each} for each in found["documents"]]
        kept = whichfacts.prune(found["question"], triples, selector=selector, k=k)
        return [triple["document"] for triple in kept]

    return {"question": RunnablePassthrough(), "documents": retriever} | RunnableLambda(keep)


if __name__ == "__main__":
    edges = [
        ("Marie Curie", "born in", "Warsaw"),
        ("Marie Curie", "spouse", "Pierre Curie"),
        ("Marie Curie", "discovered", "polonium"),
        ("Pierre Curie", "born in", "Paris"),
    ]
    documents = [
        Document(f"{s} {r} {o}", metadata={"subject": s, "relation": r, "object": o})
        for s, r, o in edges
    ]
    retriever = pruned(RunnableLambda(lambda question: documents), k=2)  # put yours here
    for document in retriever.invoke("Where was the husband of Marie Curie born?"):
        print(document.page_content)
