"""Trains on ever longer texts, until the GPU's memory runs out. docs/memory.md finds out why."""

import torch

LAYERS, HEADS, WIDTH = 24, 16, 1024


class Attention(torch.nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self) -> None:
        super().__init__()
        self.project = torch.nn.Linear(WIDTH, 3 * WIDTH)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        queries, keys, values = self.project(x).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        scores = queries @ keys.mT
        weights = scores.softmax(-1)
        return x + (weights @ values).transpose(1, 2).flatten(2)


def main() -> None:
    model = torch.nn.Sequential(*(Attention() for _ in range(LAYERS))).cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    for length in 512, 2048, 8192:
        model(torch.randn(2, length, WIDTH, device="cuda")).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()


if __name__ == "__main__":
    main()
