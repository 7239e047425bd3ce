import pytest


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("way", ["unpadded", "by length", "with a penalty"])
def test_regrouping_a_batch_changes_no_reply(way, seed, monkeypatch):
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM

    from whichfacts.models import batching

    torch.manual_seed(seed)
    heads = {"num_attention_heads": 6, "num_key_value_heads": 2}
    sizes = {"vocab_size": 12, "hidden_size": 24, "intermediate_size": 16, "num_hidden_layers": 2}
    model = LlamaForCausalLM(LlamaConfig(initializer_range=0.5, **heads, **sizes)).eval()
    model.lm_head.weight.data[0] = 0  # a penalty would count the padding as said
    model.generation_config.repetition_penalty = 1.5 if way == "with a penalty" else 1.0
    start = torch.randint(3, 12, (6,)).tolist()
    prompts = [
        start,
        start,
        start[:4],
        [5],
        *([*start[:n], *torch.randint(3, 12, (n * 3,)).tolist()] for n in range(1, 6)),
    ]
    tokens = torch.tensor([[0] * (20 - len(prompt)) + prompt for prompt in prompts])

    def replies():
        best = {"do_sample": True, "top_k": 1, "max_new_tokens": 8, "pad_token_id": 0}
        with torch.inference_mode():
            given = {"input_ids": tokens, "attention_mask": (tokens > 0).long()}
            return model.generate(**given, **best, return_dict_in_generate=True).sequences

    before = replies()
    monkeypatch.setattr(batching, "TOKENS_AT_ONCE", 16)
    if way == "by length":
        monkeypatch.setattr(batching, "_ARCHITECTURES", ())
    batching.tune(model)
    computed = []
    model.model.embed_tokens.register_forward_hook(
        lambda _, given, __: computed.append(given[0].numel())
    )
    assert replies().equal(before)
    ended = (before[:, 20:] == model.config.eos_token_id).cumsum(1).cumsum(1) > 1
    needed = sum(map(len, prompts)) + int((~ended).sum()) - len(prompts)
    assert sum(computed) < (needed if way == "unpadded" else before.numel() - len(prompts))
