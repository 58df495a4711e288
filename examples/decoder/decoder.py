"""One layer of a language model with a KV cache, with random weights."""

import torch
from torch import nn

CONTEXT = 256
WIDTH = 32


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(100, WIDTH)
        self.query, self.key, self.value = (nn.Linear(WIDTH, WIDTH) for _ in range(3))
        self.head = nn.Linear(WIDTH, 100)
        self.register_buffer("keys", torch.zeros(CONTEXT, WIDTH))
        self.register_buffer("values", torch.zeros(CONTEXT, WIDTH))

    def forward(self, tokens, positions):
        x = self.embed(tokens)
        self.keys.index_copy_(0, positions, self.key(x))
        self.values.index_copy_(0, positions, self.value(x))
        is_later = torch.arange(CONTEXT) > positions[:, None]
        scores = (self.query(x) @ self.keys.T).masked_fill(is_later, -torch.inf)
        return self.head(scores.softmax(-1) @ self.values)
