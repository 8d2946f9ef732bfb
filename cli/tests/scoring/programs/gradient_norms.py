"""Reads the norm of each layer's output on the host, in every step."""

import models
import torch
import turn


def log_norm(layer, inputs, output):
    norms.append(output.detach().norm().item())


turn.wait()
model, norms = models.mlp(1024, 24), []
for block in model:
    block.up.register_forward_hook(log_norm)
    block.down.register_forward_hook(log_norm)
x = models.batch(16384, 1024)
with torch.no_grad():
    for _ in range(150):
        model(x)
