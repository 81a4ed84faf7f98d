"""What the translating peers share: our vocabulary, batches of like lengths, and our limit on a translation."""

import json
from pathlib import Path

from transformer.corpus.vocab import Vocab


class Text:
    def __init__(self, run):
        self.vocab = Vocab.load(Path(run, "vocab.json"))
        self.config = json.loads(Path(run, "run.json").read_text())["config"]

    def batches(self, sources, tokens, parts=1):
        "At least `parts` batches of about `tokens` source tokens at most: the rows of each, and its most steps."
        rows = sorted(range(len(sources)), key=lambda row: -len(sources[row]))
        while rows:
            longest = len(sources[rows[0]])
            size = max(1, min(tokens // (longest + 1), -(-len(sources) // parts)))
            yield rows[:size], longest + self.config["extra_length"] + 1  # 1 is for `EOS`
            rows = rows[size:]
