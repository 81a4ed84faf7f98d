"""CTranslate2, on the folder that `transformer export` writes."""

import ctranslate2

from transformer.data import EOS

from ..workers import serve
from .text import Text


def translate(run, exported, precision, inter, intra):
    text, kind = Text(run), {"fp32": "float32", "int8": "int8"}[precision]
    engine = ctranslate2.Translator(
        exported, compute_type=kind, inter_threads=inter, intra_threads=intra, max_queued_batches=-1
    )
    vocab, extra = text.vocab, text.config["extra_length"]
    symbols, written = (getattr(side, "pieces", side.symbols) for side in (vocab.src, vocab.tgt))
    ids, end = {symbol: i for i, symbol in enumerate(written)}, [EOS] * bool(vocab.origin)

    def answer(lines, beam, tokens):
        sources, pending = [vocab.source(line) for line in lines], {}
        for rows, steps in text.batches(sources, tokens * intra, inter):
            batch = [[symbols[i] for i in (*vocab.leads[0], *sources[row], *end)] for row in rows]
            how = dict(beam_size=beam, length_penalty=text.config["alpha"], max_decoding_length=steps)
            pending |= zip(rows, engine.translate_batch(batch, asynchronous=True, **how), strict=True)
        found = (pending[row].result().hypotheses[0][: len(source) + extra] for row, source in enumerate(sources))
        return [vocab.tgt.decode(ids[token] for token in target) for target in found]

    serve(answer, "cpu")
