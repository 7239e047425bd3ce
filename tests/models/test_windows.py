"""Cut prompts are found, and whole ones never taken for cut, however a server counts."""

import random
import re
from itertools import takewhile
from operator import eq
from types import SimpleNamespace

import anyio
import pytest
from inspect_ai.model import ChatMessageUser, ModelOutput, ModelUsage

from whichfacts.models.requests import Reply
from whichfacts.models.windows import LocalWindow, ServedWindow, input_tokens

PIECES = {
    "prose": ["the ", "electrolyte ", "decomposes ", "at ", "temperature. ", "depot 17 "],
    "chinese": ["电池", "的", "容量", "下降", "。"],
    "code": ["\n" + " " * 16, "return ", "self.value", "(x) ", "=" * 40],
}
TOKENIZERS = {
    "words": lambda text: len(text.split()),
    "quarters": lambda text: len(text.encode()) // 4 + 9,
    "subwords": lambda text: len(re.findall(r" ?[a-z]{1,11}|\s+|=+|[^\sa-z]", text)) + 30,
}


def prompts(kind, seed, sizes):
    rng = random.Random(seed)
    return ["".join(rng.choices(PIECES[kind], k=size)) for size in sizes]


def cut_among(texts, count):
    """Which of `texts` are found to be cut, and how many more requests that took."""
    window, tests = ServedWindow(), []

    async def send(messages):
        tests.append(messages)
        return count(messages[0].text)

    async def all_of_them():
        return [await window.was_cut([ChatMessageUser(content=t)], count(t), send) for t in texts]

    return anyio.run(all_of_them), len(tests)


def without_cached(tokenize):
    last = [""]

    def count(text):
        shared, last[0] = sum(takewhile(bool, map(eq, last[0], text))), text
        return max(1, tokenize(text[shared:]))

    return count


@pytest.mark.parametrize("kind", PIECES)
@pytest.mark.parametrize("tokenizer", TOKENIZERS)
@pytest.mark.parametrize("usage", ["whole", "uncached", 0, 1, 50, 1024])
def test_a_whole_prompt_is_never_taken_for_cut(kind, tokenizer, usage):
    tokenize = TOKENIZERS[tokenizer]
    counts = {"whole": tokenize, "uncached": without_cached(tokenize)}
    (longest,) = prompts(kind, 0, [3000])
    texts = [longest[:end] for end in random.Random(1).sample(range(1, len(longest)), 100)]
    cut, tests = cut_among(texts, counts.get(usage, lambda text: usage))
    assert not any(cut)
    assert tests <= 20


@pytest.mark.parametrize("kind", PIECES)
@pytest.mark.parametrize("keeps", ["all that fits", "half the window"])
@pytest.mark.parametrize("seed", range(3))
def test_just_the_prompts_past_the_window_are_cut(kind, keeps, seed):
    tokenize, window = TOKENIZERS["subwords"], 4096
    kept = window if keeps == "all that fits" else window // 2 + 2
    texts = prompts(kind, seed, random.Random(seed).sample(range(10, 5000), 40))
    cut, tests = cut_among(texts, lambda text: n if (n := tokenize(text)) <= window else kept)
    assert cut == [tokenize(text) > window for text in texts]
    assert tests <= 20


@pytest.mark.parametrize("tokenizer", ["words", "quarters"])
def test_a_small_window_of_any_size_is_found(tokenizer):
    texts = prompts("prose", 0, [100, 100, 10, 200, 20])
    cut, _ = cut_among(texts, lambda text: TOKENIZERS[tokenizer](text[-333:]))
    assert cut == [len(text) > 333 for text in texts]


def test_cached_tokens_were_read_too():
    usage = ModelUsage(input_tokens=1, input_tokens_cache_read=20, input_tokens_cache_write=300)
    assert input_tokens(ModelOutput(usage=usage)) == 321


class Words:
    chat_template = None

    def __call__(self, text, **options):
        return {"input_ids": text.split()}


@pytest.mark.parametrize(("rope", "window"), [(None, 8), ({"rope_type": "yarn", "factor": 4}, 32)])
def test_a_local_prompt_must_leave_room_in_the_window(rope, window):
    config = SimpleNamespace(max_position_embeddings=8, rope_scaling=rope)
    model = SimpleNamespace(config=SimpleNamespace(get_text_config=lambda: config))
    provider = SimpleNamespace(model=model, tokenizer=Words(), hf_chat=lambda said, _: said[0].text)
    fits = LocalWindow(provider).fits
    assert [fits([ChatMessageUser(content="a " * n)]) for n in (window - 1, window)] == [1, 0]


def test_a_study_of_a_local_model_has_an_overflow_past_its_window(study, tmp_path):
    import torch
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

    words = Tokenizer(models.WordLevel({"word": 0, "<unk>": 1, "<end>": 2}, unk_token="<unk>"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=words, eos_token="<end>")
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2, "vocab_size": 3}
    model = LlamaForCausalLM(LlamaConfig(num_hidden_layers=1, max_position_embeddings=100, **sizes))
    torch.nn.init.zeros_(model.lm_head.weight)  # so that it says the first word
    for part in (model, tokenizer):
        part.save_pretrained(tmp_path / "tiny")
    flags = "--experiment", "baseline", "--limit", 1, "--replicates", 1, "--max-tokens", 2
    trials = study("--model", f"hf/{tmp_path / 'tiny'}", *flags)
    statuses = trials.set_index("condition")["status"].to_dict()
    assert statuses == {"none": "ok", "full": "overflow"}


@pytest.mark.parametrize(
    ("stop", "used", "truncated"),
    [
        ("max_tokens", 3, True),
        ("unknown", 8, True),  # transformers gives no reason
        ("unknown", 7, False),
        ("stop", 8, True),  # some gateways always say so
        ("stop", 1000, False),
    ],
)
def test_a_reply_at_the_token_limit_is_truncated_also_in_its_log(stop, used, truncated):
    output = ModelOutput.from_content("m", "So far, the answer", stop)
    output.usage = ModelUsage(output_tokens=used)
    reply = Reply.of(output, 8)
    whole = Reply(reply.text, reply.stop, whole=output.model_dump_json())
    assert [Reply.of(r.to_output()).truncated for r in (reply, whole)] == [truncated] * 2
