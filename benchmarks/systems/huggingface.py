"""The transformers library: `generate` on the folder that `transformer export` writes, and its `Seq2SeqTrainer`."""

import json
from pathlib import Path

import torch
import transformers
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from ..workers import Laps, serve
from .text import Text


def translate(run, exported, precision, device, attention):
    text, tokenizer = Text(run), AutoTokenizer.from_pretrained(exported)
    dtype = {"fp32": torch.float32, "bf16": torch.bfloat16}[precision]
    network = AutoModelForSeq2SeqLM.from_pretrained(exported, dtype=dtype, attn_implementation=attention).to(device)
    lead = "".join(text.vocab.src.symbols[i] for i in text.vocab.leads[0])

    @torch.inference_mode()
    def answer(lines, beam, tokens):
        found = {}
        for rows, steps in text.batches([text.vocab.source(line) for line in lines], tokens):
            batch = tokenizer([f"{lead} {lines[row]}".strip() for row in rows], return_tensors="pt", padding=True)
            options = dict(length_penalty=text.config["alpha"], early_stopping=True) if beam > 1 else {}
            ids = network.generate(**batch.to(device), num_beams=beam, max_length=steps + 1, **options)
            found |= zip(rows, tokenizer.batch_decode(ids, skip_special_tokens=True), strict=True)
        return [found[row] for row in range(len(lines))]

    serve(answer, device)


def fine_tune(exported, pairs, prefix, scratch, config, steps, mixed, device):
    "With the same weights frozen, dropout and loss as ours, and batches of like lengths with about as many tokens."
    tokenizer = AutoTokenizer.from_pretrained(exported)
    network = AutoModelForSeq2SeqLM.from_pretrained(exported, dropout_rate=config["dropout"])
    network.shared.requires_grad_("embeddings" not in config["freeze"])
    data = [tokenizer(prefix + src, text_target=tgt) for src, tgt in json.loads(Path(pairs).read_bytes())]
    longer = sum(max(len(each["input_ids"]), len(each["labels"])) for each in data) / len(data)
    laps = Laps(device)

    class Timed(transformers.Seq2SeqTrainer):
        tokens = updates = 0

        def training_step(self, model, inputs, *args, **options):
            if self.updates and self.updates % steps == 0:
                laps.end(self.tokens)
            self.tokens, self.updates = self.tokens + int((inputs["labels"] >= 0).sum()), self.updates + 1
            return super().training_step(model, inputs, *args, **options)

    how = transformers.Seq2SeqTrainingArguments(
        f"{scratch}/huggingface",
        **dict(use_cpu=device == "cpu", bf16=mixed, optim="adamw_torch_fused", learning_rate=config["lr"]),
        **dict(label_smoothing_factor=config["smoothing"], save_strategy="no", disable_tqdm=True, report_to="none"),
        per_device_train_batch_size=round(config["batch_tokens"] / longer),
        train_sampling_strategy="group_by_length",
    )
    Timed(network, how, transformers.DataCollatorForSeq2Seq(tokenizer, network), data).train()
