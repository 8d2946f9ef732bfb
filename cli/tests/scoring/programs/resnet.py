"""Trains a ResNet in mixed precision, on images that are already on the GPU."""

import torch
import torchvision
import turn

turn.wait()
model = torchvision.models.resnet18().cuda().to(memory_format=torch.channels_last)
optimizer = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9, fused=True)
images = torch.randn(512, 3, 224, 224, device="cuda", dtype=torch.bfloat16).to(
    memory_format=torch.channels_last
)
labels = torch.randint(1000, (512,), device="cuda")
for step in range(50):
    with torch.autocast("cuda", torch.bfloat16):
        loss = torch.nn.functional.cross_entropy(model(images), labels)
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    if step % 25 == 24:
        print(step, loss.item())
