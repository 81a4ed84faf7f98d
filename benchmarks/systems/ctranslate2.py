"""CTranslate2, on the folder that `transformer export` writes."""

import ctranslate2

from ..workers import serve
from .text import Text


def translate(run, exported, precision, inter, intra):
    text, kind = Text(run), {"fp32": "float32", "int8": "int8"}[precision]
    engine = ctranslate2.Translator(
        exported, compute_type=kind, inter_threads=inter, intra_threads=intra, max_queued_batches=-1
    )
    symbols, ids = text.vocab.src.symbols, {symbol: i for i, symbol in enumerate(text.vocab.tgt.symbols)}

    def answer(lines, beam, tokens):
        def search(sources, steps):
            pending = engine.translate_batch(
                [[symbols[i] for i in source] for source in sources],
                beam_size=beam,
                length_penalty=text.config["alpha"],
                max_decoding_length=steps,
                asynchronous=True,
            )
            return ([ids[token] for token in each.result().hypotheses[0]] for each in pending)

        return text.translate(lines, search, tokens * intra, inter)

    serve(answer, "cpu")
