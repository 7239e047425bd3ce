"""The likelihood signal beside ContextCite, on one model, one answer and the same prompts.

    python benchmarks/explain_contextcite.py DATA --work FOLDER

Needs the packages of peers.txt. Each graph's measurements are kept in FOLDER, so the run can be
stopped and continued.
"""

import argparse
import json
import time
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from scipy.stats import bootstrap, spearmanr
from transformers import AutoModelForCausalLM, AutoTokenizer

from whichfacts.attribution import likelihood
from whichfacts.attribution.log_probs import answer_log_probs
from whichfacts.core.hashing import digest
from whichfacts.core.prompts import render
from whichfacts.data.load import DataSpec, load_corpus

with mock.patch("nltk.download"):  # sentence-splitter data, which one source a fact does not need
    from context_cite import ContextCiter
    from context_cite.context_partitioner import BaseContextPartitioner

METHODS = ("whichfacts", "contextcite")
TOP_K = (1, 3, 5)


class Graph(BaseContextPartitioner):
    """A problem as both methods see it. Its context is the whole prompt, so that they agree."""

    def __init__(self, problem, template, model, tokenizer):
        self.problem, self.template = problem, template
        self.model, self.tokenizer = model, tokenizer
        super().__init__(self.get_context())

    @property
    def num_sources(self):
        return len(self.problem.facts)

    def split_context(self):
        """The facts are the sources already."""

    def get_source(self, index):
        return self.problem.facts[index].object

    def get_context(self, mask=None):
        facts = [f for f in self.problem.facts if mask is None or mask[f.slot]]
        return render(self.template, self.problem, facts)

    def log_probs(self, masks, answer):
        chats = [[{"role": "user", "content": self.get_context(mask)}] for mask in masks]
        prompts = self.tokenizer.apply_chat_template(chats, add_generation_prompt=True)
        return np.array(answer_log_probs(self.model, prompts["input_ids"], answer))


def timed(work):
    wall, cpu = time.perf_counter(), time.process_time()
    result = work()
    return result, {"wall": time.perf_counter() - wall, "cpu": time.process_time() - cpu}


def measure(graph, max_tokens, ours_first):
    """Both methods' scores and times. The answer is generated once, outside the timing."""
    citer = ContextCiter(
        graph.model,
        graph.tokenizer,
        graph.context,
        query="",
        generate_kwargs={"max_new_tokens": max_tokens, "do_sample": False},
        prompt_template="{context}",
        partitioner=graph,
    )
    record = {"answer": citer._response_ids, "log_probs": {}}

    def ours():
        masks = likelihood.ablation_masks(graph.num_sources)
        return likelihood.fit(masks, log_probs(graph, record, masks)).effects

    def theirs():
        return citer.get_attributions(verbose=False)

    for name, method in list(zip(METHODS, (ours, theirs), strict=True))[:: 1 if ours_first else -1]:
        scores, seconds = timed(method)
        record[name] = {"scores": scores.tolist(), **seconds}
    record["ablations"] = [citer._masks.tolist(), citer._logit_probs.tolist()]
    return record


def log_probs(graph, record, masks):
    """The answer's token log-probabilities under each mask, computed once for each."""
    known = record["log_probs"]
    keys = ["".join("01"[int(shown)] for shown in mask) for mask in masks]
    if new := {key: mask for key, mask in zip(keys, masks, strict=True) if key not in known}:
        known.update(
            zip(new, graph.log_probs(new.values(), record["answer"]).tolist(), strict=True)
        )
    return np.array([known[key] for key in keys])


def judge(graph, record, held_out):
    """Each method's rank correlation on unseen subsets, and its drop without its top k facts."""
    size = graph.num_sources
    masks = np.random.default_rng(int(digest(graph.problem.id), 16)).random((held_out, size)) < 0.5
    actual = log_probs(graph, record, masks).sum(1)
    for name in METHODS:
        scores = np.array(record[name]["scores"])
        ranks = np.argsort(np.argsort(-scores, kind="stable"))
        full, *without = log_probs(graph, record, [ranks >= k for k in (0, *TOP_K)]).sum(1)
        # A method that scores every fact 0 has no ranking, and gets no credit.
        lds = spearmanr(masks @ scores, actual).statistic if scores.any() else 0.0
        drops = {f"top-{k} drop": full - left for k, left in zip(TOP_K, without, strict=True)}
        record[name] |= {"LDS": lds, **drops}


def summarise(records):
    print(
        f"{len(records)} graphs{'whichfacts':>19}  ContextCite   ratio   difference (95% interval)"
    )
    for measure_name in ("LDS", *(f"top-{k} drop" for k in TOP_K), "wall", "cpu"):
        ours, theirs = (np.array([r[name][measure_name] for r in records]) for name in METHODS)
        low, high = bootstrap((ours - theirs,), np.mean, rng=0).confidence_interval
        print(
            f"{measure_name:16}{ours.mean():12.3f}{theirs.mean():13.3f}"
            f"{ours.mean() / theirs.mean():8.3f}   {(ours - theirs).mean():+.3f} "
            f"({low:+.3f} to {high:+.3f})"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data")
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--limit", type=int, default=20)
    parser.add_argument("--max-tokens", type=int, default=48)
    parser.add_argument("--held-out", type=int, default=16)
    args = parser.parse_args()

    corpus = load_corpus(DataSpec(args.data))
    model = AutoModelForCausalLM.from_pretrained(args.model, dtype=torch.float32)
    tokenizer = AutoTokenizer.from_pretrained(args.model)
    args.work.mkdir(parents=True, exist_ok=True)
    records = []
    for number, problem in enumerate(corpus.problems[: args.limit]):
        graph = Graph(problem, corpus.domain.prompt, model, tokenizer)
        path = args.work / f"{digest(args.model, args.max_tokens, graph.context)}.json"
        if path.exists():
            record = json.loads(path.read_text())
        else:
            record = measure(graph, args.max_tokens, ours_first=number % 2 == 0)
        judge(graph, record, args.held_out)
        path.write_text(json.dumps(record))
        records.append(record)
    summarise(records)


if __name__ == "__main__":
    main()
