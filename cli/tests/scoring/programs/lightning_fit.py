"""A Lightning fit that keeps the GPU busy, with a validation loop after each epoch."""

import lightning
import models
import torch
import turn
from torch.utils.data import DataLoader


class Denoiser(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.table = torch.nn.Embedding(1000, 2048, dtype=torch.bfloat16, device="cuda")
        self.net = models.mlp(2048, 4)

    def training_step(self, ids, index):
        return self.net(self.table(ids)).square().mean()

    def validation_step(self, ids, index):
        self.log("loss", self.net(self.table(ids)).square().mean(), batch_size=len(ids))

    def configure_optimizers(self):
        return models.adam(self)


turn.wait()
rows = list(torch.randint(1000, (25, 24576)))
trainer = lightning.Trainer(
    max_epochs=2, logger=False, enable_checkpointing=False, enable_progress_bar=False, num_sanity_val_steps=0
)
trainer.fit(Denoiser(), DataLoader(rows, None, pin_memory=True), DataLoader(rows[:8], None, pin_memory=True))
