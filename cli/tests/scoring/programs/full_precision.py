"""Trains a vision transformer in float32, with no tensor cores."""

import timm
import torch
import turn


def train_step(images, labels):
    torch.nn.functional.cross_entropy(model(images), labels).backward()
    optimizer.step()
    optimizer.zero_grad()


turn.wait()
with torch.device("cuda"):
    images, labels = torch.randn(48, 3, 224, 224), torch.randint(1000, (48,))
model = timm.create_model("vit_base_patch16_224", depth=6).cuda()
optimizer = torch.optim.AdamW(model.parameters(), fused=True)
for _ in range(24):
    train_step(images, labels)
torch.cuda.synchronize()
