"""A threaded server. One kind of request ranks its results in Python, and the others cannot launch meanwhile."""

import math
import time
from concurrent.futures import ThreadPoolExecutor

import models
import torch
import turn


def rerank(scores):
    return max(math.sin(a * b) for a in scores for b in scores)


@torch.inference_mode()
def embed():
    return model(models.batch(8192, 1024))[0].cpu()


@torch.inference_mode()
def search():
    return rerank((models.batch(1, 1024) @ index).flatten().tolist())


def serve(handler, until):
    while time.monotonic() < until:
        handler()


turn.wait()
model, index = models.mlp(1024, 12).eval(), models.batch(1024, 1200)
embed()
with ThreadPoolExecutor(3) as pool:
    until = time.monotonic() + 3
    for served in [pool.submit(serve, handler, until) for handler in (embed, embed, search)]:
        served.result()
