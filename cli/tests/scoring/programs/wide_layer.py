"""One block of ten is eight times as wide as the others, by a slip in the configuration."""

import models
import torch
import turn

turn.wait()
model = models.mlp(1024, 10)
model[6] = models.Block(1024, 32768).cuda().bfloat16()
optimizer, x = models.adam(model), models.batch(16384, 1024)
for _ in range(60):
    model(x).square().mean().backward()
    optimizer.step()
    optimizer.zero_grad()
torch.cuda.synchronize()
