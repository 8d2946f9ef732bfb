"""Prepares its data once, trains, evaluates, and saves the model once."""

import models
import torch
import turn


def prepare():
    return (
        torch.tensor(sorted(hash(str(number)) % 97 for number in range(1_500_000))[:2048]).cuda().bfloat16()
    )


turn.wait()
model = models.mlp(2048, 4)
optimizer, x = models.adam(model), models.batch(16384, 2048) + prepare()
for _ in range(60):
    model(x).square().mean().backward()
    optimizer.step()
    optimizer.zero_grad()
with torch.no_grad():
    print(sum(model(x).square().mean() for _ in range(60)).item())
torch.save(model.state_dict(), "train-and-save.pt")
