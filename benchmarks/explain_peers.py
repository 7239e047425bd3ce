"""How often each method ranks the gold evidence first, on one model and the same prompts.

    python benchmarks/explain_peers.py FILE... --work FOLDER

Needs the packages of peers.txt. A file is as `small_graphs` takes it. Every method scores facts by
the log-probability of the gold answer, and is told how many are gold. A call is a distinct subset.
FOLDER keeps every call, so the run can be stopped and continued.
"""

import argparse
import json
import random
from collections import defaultdict
from itertools import islice
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import torch
from shapiq import ProxySPEX
from small_graphs import Memory, small_graphs
from tracllmkit import PerturbationBasedAttribution
from transformers import AutoModelForCausalLM, AutoTokenizer

from whichfacts.attribution import likelihood
from whichfacts.attribution.log_probs import answer_log_probs
from whichfacts.core.hashing import digest

with mock.patch("nltk.download"):  # sentence-splitter data, which the solver does not need
    from context_cite.solver import LassoRegression


class Game:
    """The gold answer's token log-probabilities under masks of one case's facts."""

    def __init__(self, case, model, tokenizer, memory):
        self.case, self.model, self.tokenizer, self.memory = case, model, tokenizer, memory
        self.size, self.asked = len(case.triples), set()
        self.answer = tokenizer.encode(", ".join(case.answers), add_special_tokens=False)

    def __call__(self, masks):
        prompts = [
            self.case.prompt([t for t, shown in zip(self.case.triples, mask, strict=True) if shown])
            for mask in masks
        ]
        self.asked.update(prompts)
        if new := [p for p in dict.fromkeys(prompts) if p not in self.memory.known]:
            chats = [[{"role": "user", "content": prompt}] for prompt in new]
            rows = self.tokenizer.apply_chat_template(chats, add_generation_prompt=True)
            found = answer_log_probs(self.model, rows["input_ids"], self.answer)
            for prompt, scores in zip(new, found, strict=True):
                self.memory.put(prompt, scores)
        return np.array([self.memory.known[prompt] for prompt in prompts])


def ours(game, calls):
    masks = likelihood.design(game.size)
    return likelihood.fit(masks, game(masks)).effects


def contextcite(game, calls):
    """Its masks, its target (the logit of the whole answer's probability) and its solver."""
    masks = np.array([np.random.RandomState(seed).rand(game.size) < 0.5 for seed in range(calls)])
    total = game(masks).sum(1)
    return LassoRegression().fit(masks, total - np.log1p(-np.exp(total)), len(game.answer))[0]


def proxyspex(game, calls):
    """The Shapley values of its surrogate."""
    approximator = ProxySPEX(n=game.size, index="SV", max_order=1, random_state=0)
    values = approximator.approximate(calls, lambda masks: game(masks).sum(1))
    return np.array([values[(fact,)] for fact in range(game.size)])


def tracllm(game, calls):
    """With its default ensemble, which decides the number of calls itself."""

    class OnOurPrompts(PerturbationBasedAttribution):
        def context_value(self, question, contexts, answer):
            shown = " ".join(contexts).split()
            return game([[str(fact) in shown for fact in range(game.size)]]).sum()

    random.seed(0)
    stand_in = SimpleNamespace(name="local", model=None, tokenizer=None)
    tracer = OnOurPrompts(stand_in, K=len(game.case.gold), verbose=0)
    _, found, scores, *_ = tracer.attribute("", [*map(str, range(game.size))], "")
    ranked = np.full(game.size, -np.inf)
    ranked[found] = scores
    return ranked


METHODS = {
    "whichfacts": ours,
    "ContextCite": contextcite,
    "ProxySPEX": proxyspex,
    "TracLLM": tracllm,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="+")
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--limit", type=int, default=30)
    parser.add_argument("--facts", type=int, default=8)
    parser.add_argument("--calls", type=int, default=48, help="of ContextCite and ProxySPEX")
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    model = AutoModelForCausalLM.from_pretrained(args.model, dtype=torch.float32)
    tokenizer = AutoTokenizer.from_pretrained(args.model)
    memory = Memory(args.work / f"{digest(args.model)}.jsonl")

    rows = defaultdict(list)
    for case in islice(small_graphs(args.files, args.facts), args.limit):
        for name, method in METHODS.items():
            game = Game(case, model, tokenizer, memory)
            scores = method(game, args.calls)
            ties = np.random.default_rng(0).random(game.size)
            first = set(np.lexsort((ties, -scores))[: len(case.gold)].tolist())
            share = len(first & case.gold) / len(case.gold)
            rows[name].append((share, share == 1, len(game.asked)))
        print(case.id, json.dumps({name: own[-1] for name, own in rows.items()}), flush=True)
    print(f"{'':14}{'gold found':>12}{'all of it':>11}{'calls':>7}")
    for name, own in rows.items():
        print("{:14}{:12.2f}{:11.2f}{:7.1f}".format(name, *np.mean(own, axis=0)))


if __name__ == "__main__":
    main()
