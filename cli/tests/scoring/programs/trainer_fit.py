"""A Transformers Trainer that keeps the GPU busy."""

import torch
import turn
from transformers import LlamaConfig, LlamaForCausalLM, Trainer, TrainingArguments


def collate(rows):
    ids = torch.stack(rows)
    return {"input_ids": ids, "labels": ids}


turn.wait()
config = LlamaConfig(
    vocab_size=4000, hidden_size=4096, intermediate_size=11008, num_hidden_layers=2, num_attention_heads=32
)
with torch.device("cuda"):
    model = LlamaForCausalLM(config).bfloat16()
arguments = TrainingArguments(
    "trainer-fit-output",
    per_device_train_batch_size=12,
    gradient_accumulation_steps=2,
    max_steps=14,
    logging_nan_inf_filter=False,
    save_strategy="no",
    report_to=[],
    disable_tqdm=True,
    remove_unused_columns=False,
)
rows = list(torch.randint(4000, (336, 1024)))
Trainer(model=model, args=arguments, train_dataset=rows, data_collator=collate).train()
