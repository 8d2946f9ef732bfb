"""Runs a Triton kernel, compiled once, over a large matrix."""

import torch
import triton
import triton.language as tl
import turn


@triton.jit
def softmax(values, width: tl.constexpr):
    row = values + tl.program_id(0) * width + tl.arange(0, width)
    x = tl.load(row)
    x = tl.exp(x - tl.max(x, 0))
    tl.store(row, x / tl.sum(x, 0))


turn.wait()
values = torch.randn(131072, 4096, device="cuda")
for _ in range(1400):
    softmax[(len(values),)](values, 4096)
torch.cuda.synchronize()
