"""What does our attention for one new token save, when transformers generates on a CPU?

python benchmarks/cpu_attention.py

One batch of the 24 demo problems, with four facts each and 60 new tokens, on SmolLM2-135M.
"""

import time

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from whichfacts.core.prompts import render
from whichfacts.data import DataSpec, load_corpus
from whichfacts.subjects.cpu import tune

MODEL, TOKENS = "HuggingFaceTB/SmolLM2-135M-Instruct", 60


def main() -> None:
    tokenizer = AutoTokenizer.from_pretrained(MODEL, padding_side="left")
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    demo = load_corpus(DataSpec("demo"))
    prompts = (render(demo.domain.prompt, p.question, p.facts[:4]) for p in demo.problems)
    chats = [[{"role": "user", "content": prompt}] for prompt in prompts]
    batch = tokenizer.apply_chat_template(
        chats, add_generation_prompt=True, padding=True, return_tensors="pt"
    )

    def seconds() -> float:
        start = time.perf_counter()
        model.generate(**batch, do_sample=False, max_new_tokens=TOKENS, min_new_tokens=TOKENS)
        return time.perf_counter() - start

    plain = seconds()
    tune(model)
    print(f"{seconds() / plain:.2f} times the {plain:.1f} s of transformers' own attention")


if __name__ == "__main__":
    main()
