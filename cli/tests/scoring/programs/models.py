"""The small models that several programs train."""

import torch
from torch import nn


class Block(nn.Module):
    def __init__(self, width, inner):
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.up = nn.Linear(width, inner)
        self.down = nn.Linear(inner, width)

    def forward(self, x):
        return x + self.down(nn.functional.gelu(self.up(self.norm(x))))


def mlp(width, depth, dtype=torch.bfloat16):
    with torch.device("cuda"):
        return nn.Sequential(*(Block(width, 4 * width) for _ in range(depth))).to(dtype)


def adam(model):
    return torch.optim.AdamW(model.parameters(), 1e-5, fused=True)


def batch(rows, width):
    return torch.randn(rows, width, device="cuda", dtype=torch.bfloat16)
