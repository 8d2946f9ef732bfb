"""Embeds documents, which are counted in Python, and then trains on them. The first loop has few launches."""

import collections

import models
import torch
import turn


def count_words(document):
    counts = collections.Counter(hash(word + str(document)) % 1024 for word in WORDS)
    return [counts[bucket] for bucket in range(1024)]


def embed_all():
    with torch.no_grad():
        for document in range(64):
            counts = torch.tensor(count_words(document), dtype=torch.bfloat16)
            yield encoder(counts.cuda().expand(256, -1) / 100)


def train(features):
    optimizer = models.adam(head)
    for _ in range(70):
        head(features).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()
    torch.cuda.synchronize()


WORDS = [f"word{number}" for number in range(180_000)]
turn.wait()
encoder, head = models.mlp(1024, 1), models.mlp(1024, 8)
train(torch.cat(list(embed_all())))
