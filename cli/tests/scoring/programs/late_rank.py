"""Two ranks train through gloo, and rank 1 reads its batches from a slow disk."""

import os
import time

import models
import torch
import turn
from torch import distributed


def read_batch():
    if os.environ["RANK"] == "1":
        time.sleep(0.05)
    return models.batch(32768, 512)


turn.wait()
distributed.init_process_group("gloo")
model = torch.nn.parallel.DistributedDataParallel(models.mlp(512, 2))
optimizer = models.adam(model)
for _ in range(40):
    model(read_batch()).square().mean().backward()
    optimizer.step()
    optimizer.zero_grad()
torch.cuda.synchronize()
distributed.destroy_process_group()
