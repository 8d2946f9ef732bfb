"""A Transformers Trainer whose one worker masks tokens in Python."""

import random

import torch
import turn
from transformers import LlamaConfig, LlamaForCausalLM, Trainer, TrainingArguments


def mask_tokens(rows):
    ids = torch.stack(rows)
    labels = ids.clone()
    for row in range(len(ids)):
        for column in range(ids.shape[1]):
            if min(random.random() for _ in range(300)) < 0.0005:
                labels[row, column] = -100
    return {"input_ids": ids, "labels": labels}


turn.wait()
config = LlamaConfig(
    vocab_size=8000, hidden_size=2048, intermediate_size=5632, num_hidden_layers=2, num_attention_heads=16
)
with torch.device("cuda"):
    model = LlamaForCausalLM(config)
arguments = TrainingArguments(
    "trainer-collate-output",
    per_device_train_batch_size=8,
    max_steps=20,
    bf16=True,
    dataloader_num_workers=1,
    save_strategy="no",
    report_to=[],
    disable_tqdm=True,
    remove_unused_columns=False,
)
rows = list(torch.randint(8000, (160, 1024)))
Trainer(model=model, args=arguments, train_dataset=rows, data_collator=mask_tokens).train()
