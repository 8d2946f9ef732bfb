"""Keeps every step's output on the GPU, for a metric that is never computed."""

import models
import torch
import turn


def remember(output):
    history.append(output.detach().clone())


turn.wait()
model, history = models.mlp(1024, 4), []
optimizer, x = models.adam(model), models.batch(24576, 1024)
for _ in range(100):
    output = model(x)
    output.square().mean().backward()
    optimizer.step()
    optimizer.zero_grad()
    remember(output)
torch.cuda.synchronize()
