"""What the translating peers share: our vocabulary, batches of like lengths, and our limit on a translation."""

import json
from pathlib import Path

from transformer.corpus.vocab import Vocab


class Text:
    def __init__(self, run):
        self.vocab = Vocab.load(Path(run, "vocab.json"))
        self.config = json.loads(Path(run, "run.json").read_text())["config"]

    def translate(self, lines, search, tokens, parts=1):
        """Cut `lines` into at least `parts` batches, of about `tokens` source tokens at most.

        `search(sources, steps)` takes ids without `EOS`, and gives an iterable of ids, which may wait for its work.
        """
        sources, extra = [self.vocab.src.encode(line) for line in lines], self.config["extra_length"]
        rows, batches = sorted(range(len(lines)), key=lambda row: -len(sources[row])), []
        while rows:
            longest = len(sources[rows[0]])
            size = max(1, min(tokens // (longest + 1), -(-len(lines) // parts)))
            batch, rows = rows[:size], rows[size:]
            batches.append((batch, search([sources[row] for row in batch], longest + extra + 1)))  # 1 is for `EOS`
        found = {row: ids for batch, targets in batches for row, ids in zip(batch, targets, strict=True)}
        return [self.vocab.tgt.decode(found[row][: len(ids) + extra]) for row, ids in enumerate(sources)]
