"""A Lightning fit whose collate sorts in Python, then a validation loop and a copy of the weights to the host."""

import random

import lightning
import models
import torch
import turn
from torch.utils.data import DataLoader


def collate(rows):
    order = sorted(range(120_000), key=lambda _: random.random())
    return torch.cat(rows).roll(order[0], 1)


class Denoiser(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = models.mlp(1024, 6)

    def loss(self, x):
        return (self.net(x.repeat(32, 1)) - 1).square().mean()

    def training_step(self, x, index):
        return self.loss(x)

    def validation_step(self, x, index):
        self.log("loss", self.loss(x))

    def configure_optimizers(self):
        return models.adam(self)


turn.wait()
rows = list(torch.randn(50, 256, 1024).bfloat16())
model = Denoiser()
trainer = lightning.Trainer(
    max_epochs=1, logger=False, enable_checkpointing=False, enable_progress_bar=False, num_sanity_val_steps=0
)
trainer.fit(model, DataLoader(rows, 1, collate_fn=collate), DataLoader(rows * 2, None))
weights = {name: value.cpu() for name, value in model.state_dict().items()}
