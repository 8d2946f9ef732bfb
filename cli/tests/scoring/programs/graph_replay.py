"""Replays a captured graph of many short kernels."""

import models
import torch
import turn

turn.wait()
torch.set_grad_enabled(False)
model, x = models.mlp(2048, 24).eval(), models.batch(64, 2048)
model(x)
torch.cuda.synchronize()
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    y = model(x)
for _ in range(1500):
    graph.replay()
print(y.sum().item())
