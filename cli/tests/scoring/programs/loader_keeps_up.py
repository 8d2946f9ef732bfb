"""Trains from a DataLoader whose workers stay ahead of the GPU."""

import models
import torch
import turn


class Tokens(torch.utils.data.Dataset):
    def __len__(self):
        return 60 * 24

    def __getitem__(self, index):
        return torch.randint(1000, (1024,))


turn.wait()
model = torch.nn.Sequential(torch.nn.Embedding(1000, 2048).cuda().bfloat16(), models.mlp(2048, 4))
optimizer = models.adam(model)
for step, ids in enumerate(torch.utils.data.DataLoader(Tokens(), 24, num_workers=2, pin_memory=True)):
    loss = model(ids.cuda(non_blocking=True)).square().mean()
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    if step % 20 == 0:
        print(step, loss.item())
torch.cuda.synchronize()
