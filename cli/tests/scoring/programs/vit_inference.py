"""Classifies large batches, which it uploads from pinned memory, and reads all the answers at the end."""

import timm
import torch
import turn

turn.wait()
model = timm.create_model("vit_base_patch16_224", depth=6).cuda().bfloat16().eval()
images = torch.zeros(256, 3, 224, 224, dtype=torch.uint8).pin_memory()
with torch.inference_mode():
    answers = [model(images.cuda(non_blocking=True).bfloat16() / 255).argmax(1) for _ in range(120)]
print(torch.cat(answers).cpu().shape)
