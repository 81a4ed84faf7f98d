"""`nn.Transformer` under bf16 autocast with fused Adam, on the same batches as ours."""

from itertools import count
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import nn

from transformer.corpus import Corpus
from transformer.data import BOS, PAD, epoch_batches
from transformer.model import sinusoids

from ..workers import Laps


class Network(nn.Module):
    def __init__(self, vocab_size, encoder_layers, decoder_layers, d_model, d_ff, heads, norm, dropout):
        super().__init__()
        self.scale, self.dropout = d_model**0.5, nn.Dropout(dropout)
        self.table = nn.Parameter(torch.randn(vocab_size, d_model) / self.scale)
        self.register_buffer("positions", sinusoids(1024, d_model))
        self.body = nn.Transformer(
            d_model, heads, encoder_layers, decoder_layers, d_ff, dropout, batch_first=True, norm_first=norm == "pre"
        )
        for layer in [*self.body.encoder.layers, *self.body.decoder.layers]:  # as in the paper, none inside sublayers
            layer.dropout, layer.self_attn.dropout = nn.Identity(), 0.0
        for layer in self.body.decoder.layers:
            layer.multihead_attn.dropout = 0.0

    def embed(self, ids):
        return self.dropout(F.embedding(ids, self.table) * self.scale + self.positions[: ids.shape[1]])

    def forward(self, src, tgt):
        causal = nn.Transformer.generate_square_subsequent_mask(tgt.shape[1], src.device)
        masks = dict(src_key_padding_mask=src == PAD, memory_key_padding_mask=src == PAD, tgt_mask=causal)
        x = self.body(self.embed(src), self.embed(F.pad(tgt[:, :-1], (1, 0), value=BOS)), **masks, tgt_is_causal=True)
        logits = F.linear(x, self.table).flatten(0, 1)
        return F.cross_entropy(logits, tgt.flatten(), ignore_index=PAD, label_smoothing=0.1)


def train(data, scratch, model, batch_tokens, steps, device, compiled=False):
    laps, corpus, tokens = Laps(device), Corpus.open(Path(data)), 0
    network = Network(**model).to(device)
    optimizer = torch.optim.Adam(network.parameters(), 1e-5, (0.9, 0.98), 1e-9, fused=True)
    loss_of = torch.compile(network, dynamic=True) if compiled else network
    batches = (rows for epoch in count() for rows in epoch_batches(corpus.train, batch_tokens, seed=1, epoch=epoch))
    for step, rows in enumerate(batches, 1):
        batch = [side.pad(rows) for side in (corpus.train.src, corpus.train.tgt)]
        tokens += int((batch[1] != PAD).sum())
        if device != "cpu":
            batch = [side.pin_memory().to(device, non_blocking=True) for side in batch]
        with torch.autocast(device, torch.bfloat16):
            loss = loss_of(*batch)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        if step % steps == 0:
            assert loss.isfinite(), "the loss is not finite"
            laps.end(tokens)
