"""Integrates a short chain of springs, one tiny array operation at a time."""

import cupy
import turn


def advance(x, v):
    v += 0.01 * (x[2:] - 2 * x[1:-1] + x[:-2])
    x[1:-1] += 0.01 * v


turn.wait()
x, v = cupy.arange(258, dtype=cupy.float32), cupy.zeros(256, cupy.float32)
for _ in range(16000):
    advance(x, v)
print(float(x.sum()))
