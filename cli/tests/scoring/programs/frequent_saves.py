"""Saves the model and its optimizer every ten steps."""

import models
import torch
import turn


def save():
    torch.save({"model": model.state_dict(), "optimizer": optimizer.state_dict()}, "frequent-saves.pt")


turn.wait()
model = models.mlp(1024, 4)
optimizer, x = models.adam(model), models.batch(32768, 1024)
for step in range(80):
    model(x).square().mean().backward()
    optimizer.step()
    optimizer.zero_grad()
    if step % 10 == 9:
        save()
