"""A launch-bound model that is trained, and then generates. The MLP of its layer 2 is the widest."""

import copy

import torch
from transformers import LlamaConfig, LlamaForCausalLM

torch.manual_seed(0)
config = LlamaConfig(
    vocab_size=4096, hidden_size=1024, num_attention_heads=8, num_hidden_layers=6, intermediate_size=2816
)
with torch.device("cuda"):
    model = LlamaForCausalLM(config)
    wide = copy.deepcopy(config)
    wide.intermediate_size *= 6
    model.model.layers[2].mlp = type(model.model.layers[2].mlp)(wide)
    tokens = torch.randint(4096, (4, 256))
model = model.bfloat16()
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-6)

for _ in range(500):
    model(input_ids=tokens, labels=tokens).loss.backward()  # @train
    optimizer.step()
    optimizer.zero_grad()
for _ in range(60):
    model.generate(tokens[:1, :32], min_new_tokens=16, max_new_tokens=16, do_sample=False, pad_token_id=0)  # @generate
