"""The examples, against the real libraries. Each is skipped where its library is not installed.

`make pipelines` installs them beside whichfacts-prune alone, as a service has it.
"""

import asyncio
import json
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import whichfacts
from whichfacts.core.conditions import Budget
from whichfacts.core.domain import load_domain
from whichfacts.core.regions import Layout
from whichfacts.selectors.budget_file import BudgetFile, Certificate, Pruner

ASKED, WANTED = "Where does Bo live?", "Bo lives in Oslo."
TEXTS = ["Ada tutors on Mondays. She likes tea.", f"The sea is cold. {WANTED}", "Cy keeps bees."]


def example(name):
    return runpy.run_path(str(Path(__file__).parents[1] / f"with_{name}.py"))


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def certify(layout=None):
    pruner = Pruner("sentences", Budget(1), domain=load_domain("general"), layout=layout)
    shown = Certificate("m", [], "", "", "", 60, "correct", 0, 4, 0.95, 5, None, 9, 0.5, "")
    Path("budget.json").write_text(json.dumps(BudgetFile(pruner, shown, pruner.probe()).to_json()))


def recorded():
    return [json.loads(line) for line in Path("traces.jsonl").read_text().splitlines()]


def test_langchain():
    document = pytest.importorskip("langchain_core.documents").Document
    documents = [document(text, metadata={"page": at}) for at, text in enumerate(TEXTS)]
    compressor = example("langchain")["Prune"]()
    assert compressor.compress_documents(documents, ASKED) == documents
    certify()
    kept = asyncio.run(compressor.acompress_documents(documents, ASKED))
    assert kept == [document(WANTED, metadata={"page": 1})]
    assert [own["text"] for own in recorded()[1]["passages"]] == TEXTS


def test_llamaindex():
    schema = pytest.importorskip("llama_index.core.schema")
    nodes = [schema.NodeWithScore(node=schema.TextNode(text=text), score=0.5) for text in TEXTS]
    postprocessor = example("llamaindex")["Prune"]()
    assert postprocessor.postprocess_nodes(nodes, query_str=ASKED) == nodes
    certify()
    (kept,) = postprocessor.postprocess_nodes(nodes, query_str=ASKED)
    assert (kept.get_content(), kept.node_id, kept.score) == (WANTED, nodes[1].node_id, 0.5)
    assert [node.text for node in nodes] == [own["text"] for own in recorded()[1]["passages"]]


def test_lightrag(tmp_path):
    lightrag = pytest.importorskip("lightrag")
    from lightrag.utils import EmbeddingFunc, Tokenizer

    sent = []

    async def model(prompt, system_prompt=None, **options):
        sent.append(system_prompt)
        return "Oslo."

    async def embed(texts):
        return np.ones((len(texts), 4))

    async def run():
        rag = lightrag.LightRAG(
            working_dir=str(tmp_path / "index"),
            llm_model_func=example("lightrag")["pruned"](model),
            embedding_func=EmbeddingFunc(4, embed),
            tokenizer=Tokenizer("words", SimpleNamespace(encode=str.split, decode=" ".join)),
            enable_llm_cache=False,
        )
        await rag.initialize_storages()
        chunks = [
            {"content": text, "source_id": f"c{at}", "file_path": f"file{at}.txt"}
            for at, text in enumerate(TEXTS)
        ]
        entity = {"entity_name": "Ada", "description": "A tutor.", "source_id": "c0"}
        await rag.ainsert_custom_kg({"chunks": chunks, "entities": [entity], "relationships": []})
        how = lightrag.QueryParam(
            "mix", ll_keywords=["Bo"], hl_keywords=["Bo"], enable_rerank=False
        )
        await rag.aquery(ASKED, how)
        certify(Layout(("block",)))
        await rag.aquery(ASKED, how)
        await rag.finalize_storages()

    asyncio.run(run())
    whole, shorter = sent
    assert [row["system"] for row in recorded()] == [whole, whole]
    assert all(text in whole for text in TEXTS) and "A tutor." in whole
    assert f'"content": "{WANTED}"' in shorter and "file1.txt" in shorter
    assert not any(gone in shorter for gone in ("bees", "A tutor.", "file2.txt"))


def test_graphrag():
    search = pytest.importorskip("graphrag.query.structured_search.local_search.search")
    from graphrag.data_model.text_unit import TextUnit
    from graphrag.query.context_builder.builders import ContextBuilderResult
    from graphrag.query.context_builder.source_context import build_text_unit_context

    sent, words = [], SimpleNamespace(encode=str.split, num_tokens=lambda text: len(text.split()))
    units = [TextUnit(id=str(at), short_id=str(at), text=text) for at, text in enumerate(TEXTS)]

    async def chunks():
        yield SimpleNamespace(choices=[SimpleNamespace(delta=SimpleNamespace(content="Oslo."))])

    async def completion_async(messages, **options):
        sent.append(messages[0]["content"])
        return chunks()

    def build_context(query, **options):
        return ContextBuilderResult(*build_text_unit_context(units, words, shuffle_data=False))

    model = SimpleNamespace(completion_async=completion_async)
    engine = search.LocalSearch(model, SimpleNamespace(build_context=build_context), words)
    engine.model = example("graphrag")["Pruned"](engine.model)
    assert asyncio.run(engine.search(ASKED)).response == "Oslo."
    certify(Layout(("block",)))
    assert asyncio.run(engine.search(ASKED)).response == "Oslo."
    whole, shorter = sent
    assert [row["messages"][0]["content"] for row in recorded()] == [whole, whole]
    rows = "\n".join(f"{at}|{text}" for at, text in enumerate(TEXTS))
    assert shorter == whole.replace(rows, f"1|{WANTED}") != whole


@pytest.mark.parametrize("selector", ["paths", "bm25", "order", "novelty", "sentences"])
def test_every_default_selector_runs_on_the_versions_that_a_service_gets(selector):
    triples = [("Bo", "lives in", "Oslo"), ("Bo", "plays", "chess")]
    assert len(whichfacts.prune(ASKED, triples, selector=selector, k=1)) == 1
