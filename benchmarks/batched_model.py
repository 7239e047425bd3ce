"""A transformers model that answers many waiting prompts at once, greedily, and remembers."""

import asyncio
from os.path import commonprefix

import torch
from torch.nn.functional import pad
from transformers import AutoModelForCausalLM, AutoTokenizer, DynamicCache

MOST_AT_ONCE = 24


class BatchedModel:
    """On a CPU a step of generation costs about as much for two dozen prompts as for one."""

    def __init__(self, name, max_tokens, memory):
        self.name, self.max_tokens, self.memory = name, max_tokens, memory
        self.model = self.tokenizer = self.worker = None
        self.waiting = {}

    async def reply(self, prompt):
        """The reply's text, and whether it was cut off."""
        if prompt not in self.memory.known:
            future = self.waiting.setdefault(prompt, asyncio.get_running_loop().create_future())
            if not self.worker or self.worker.done():
                self.worker = asyncio.create_task(self._work())
            await future
        return self.memory.known[prompt]

    async def _work(self):
        while self.waiting:
            await asyncio.sleep(0.2)  # for the other problems to ask
            prompts = list(self.waiting)[:MOST_AT_ONCE]
            for prompt, reply in zip(prompts, self._generate(prompts), strict=True):
                self.memory.put(prompt, reply)
                self.waiting.pop(prompt).set_result(None)

    @torch.inference_mode()
    def _generate(self, prompts):
        if not self.model:
            self.model = AutoModelForCausalLM.from_pretrained(self.name, dtype=torch.float32)
            self.tokenizer = AutoTokenizer.from_pretrained(self.name)
        chats = [[{"role": "user", "content": prompt}] for prompt in prompts]
        rows = self.tokenizer.apply_chat_template(chats, add_generation_prompt=True)["input_ids"]
        cache, mask = self._read([row[:-1] for row in rows])
        last, alive = torch.tensor([row[-1:] for row in rows]), torch.arange(len(rows))
        said = [[] for _ in rows]
        for _ in range(self.max_tokens):
            places, mask = mask.sum(1, keepdim=True), pad(mask, (0, 1), value=1)
            step = self.model(last, attention_mask=mask, position_ids=places, past_key_values=cache)
            last = step.logits.argmax(-1)
            going = (last[:, 0] != self.tokenizer.eos_token_id).nonzero()[:, 0]
            if len(going) < len(alive):
                cache.batch_select_indices(going)
                last, mask, alive = last[going], mask[going], alive[going]
            if not len(alive):
                break
            for index, token in zip(alive.tolist(), last[:, 0].tolist(), strict=True):
                said[index].append(token)
        return [[self.tokenizer.decode(own).strip(), len(own) == self.max_tokens] for own in said]

    def _read(self, rows):
        """The keys and values of all rows, padded on the left. Shared starts are read once."""
        width, states = max(map(len, rows)), {}
        cache, cached = DynamicCache(), []
        for row in sorted(rows):
            shared = len(commonprefix([cached, row[:-1]]))  # noqa: RUF071  (tokens, not paths)
            if shared < len(cached):
                cache.crop(shared - len(cached))
            self.model.model(torch.tensor([row[shared:]]), past_key_values=cache)
            cached, padding = row, (0, 0, width - len(row), 0)
            states[tuple(row)] = [
                (pad(layer.keys, padding), pad(layer.values, padding)) for layer in cache.layers
            ]
        merged = DynamicCache()
        for index, layer in enumerate(zip(*(states[tuple(row)] for row in rows), strict=True)):
            merged.update(*map(torch.cat, zip(*layer, strict=True)), index)
        return merged, torch.tensor([[0] * (width - len(row)) + [1] * len(row) for row in rows])
