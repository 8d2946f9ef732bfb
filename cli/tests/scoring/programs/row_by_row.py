"""Builds each batch on the GPU by copying its rows one at a time."""

import models
import torch
import turn


def upload(rows):
    return torch.stack([row.cuda() for row in rows])


turn.wait()
model, rows = models.mlp(1024, 4).eval(), list(torch.randn(1024, 1024).bfloat16())
with torch.no_grad():
    for _ in range(100):
        model(upload(rows).repeat(16, 1))
torch.cuda.synchronize()
