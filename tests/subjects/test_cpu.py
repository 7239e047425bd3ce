def test_tuning_changes_no_output():
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM

    from whichfacts.subjects.cpu import tune

    torch.manual_seed(0)
    heads = {"num_attention_heads": 6, "num_key_value_heads": 2}
    sizes = {"vocab_size": 50, "hidden_size": 24, "intermediate_size": 16, "num_hidden_layers": 2}
    model = LlamaForCausalLM(LlamaConfig(initializer_range=0.5, **heads, **sizes)).eval()
    prompts = torch.randint(3, 50, (3, 9))
    left_padded = (torch.arange(9) >= torch.tensor([[0], [4], [7]])).long()

    def generate():
        best = {"do_sample": True, "top_k": 1, "max_new_tokens": 8, "pad_token_id": 0}
        details = {"return_dict_in_generate": True, "output_logits": True}
        return model.generate(input_ids=prompts, attention_mask=left_padded, **best, **details)

    before = generate()
    tune(model)
    after = generate()
    assert model.config._attn_implementation != "sdpa"
    assert after.sequences.equal(before.sequences)
    torch.testing.assert_close(after.logits, before.logits, atol=1e-4, rtol=0)
