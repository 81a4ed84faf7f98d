"""Small models of each family, which transformers builds, trains for a moment on the sample, and saves."""

import io
import json
import random
from pathlib import Path
from typing import NamedTuple

import sentencepiece
import torch
import transformers as hf
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

from transformer.datasets.sample import sample_pairs

PAIRS = sample_pairs()
ENGLISH, GERMAN = map(list, zip(*PAIRS[:1000], strict=True))
PREFIX = "translate English to German: "
PAPER = dict(d_model=48, encoder_layers=1, decoder_layers=2, encoder_ffn_dim=64, decoder_ffn_dim=64, dropout=0.0)
PAPER |= dict(encoder_attention_heads=3, decoder_attention_heads=3, scale_embedding=True, init_std=0.1)
PAPER |= dict(encoder_layerdrop=0.0, decoder_layerdrop=0.0, max_position_embeddings=512)
LATER = dict(d_model=48, num_layers=2, num_decoder_layers=1, d_ff=64, num_heads=2, d_kv=16, dropout_rate=0.0)


class Original(NamedTuple):
    "A model as its users would call it in transformers."

    model: hf.PreTrainedModel
    tokenizer: hf.PreTrainedTokenizerBase
    prefix: str = ""
    language: str | None = None

    def encode(self, sources, targets=None):
        return self.tokenizer(
            [self.prefix + s for s in sources], text_target=targets, return_tensors="pt", padding=True
        )

    def greedy(self, lines, extra_length):
        "With our limit on the length, which is each line's own."
        forced = {"forced_bos_token_id": self.tokenizer.convert_tokens_to_ids(self.language)} if self.language else {}
        found, empty = {}, self.encode([""]).input_ids.shape[1]
        for start in range(0, len(order := sorted(set(lines), key=len)), 50):
            batch = self.encode(some := order[start : start + 50])
            limits = batch.attention_mask.sum(1) - empty + extra_length + len(forced)
            how = dict(num_beams=1, max_length=int(limits.max()) + 2, max_new_tokens=None, **forced)
            for line, ids, limit in zip(some, self.model.generate(**batch, **how), limits, strict=True):
                found[line] = " ".join(
                    self.tokenizer.decode(ids[1 + len(forced) : 1 + limit], skip_special_tokens=True).split()
                )
        return [found[line] for line in lines]


def pieces(path, texts, **how):
    model = io.BytesIO()
    train = sentencepiece.SentencePieceTrainer.train
    train(sentence_iterator=iter(texts), model_writer=model, hard_vocab_limit=False, minloglevel=2, **how)
    path.write_bytes(model.getvalue())
    cutter = sentencepiece.SentencePieceProcessor(str(path))
    return [cutter.id_to_piece(i) for i in range(len(cutter))]


def table(path, symbols):
    path.write_text(json.dumps({symbol: i for i, symbol in enumerate(dict.fromkeys(symbols))}), encoding="utf-8")
    return str(path)


def marian(folder, separate=False):
    "As OPUS-MT with several targets; or with one, and a vocabulary for each side."
    english, german = (
        pieces(folder / f"{n}.spm", t, vocab_size=150)[3:] for n, t in [("source", ENGLISH), ("target", GERMAN)]
    )
    first, codes = ["</s>", "<unk>", "<pad>"][: 2 + separate], [] if separate else [">>nld<<", ">>deu<<"]
    tokenizer = hf.MarianTokenizer(
        *(str(folder / name) for name in ("source.spm", "target.spm")),
        table(folder / "vocab.json", [*first, *codes, *english, *([] if separate else german), "<pad>"]),
        table(folder / "target_vocab.json", [*first, *german]) if separate else None,
        **dict(source_lang="en", target_lang="de" if separate else "gem", separate_vocabs=separate),
    )
    ids = dict(
        vocab_size=len(tokenizer), pad_token_id=tokenizer.pad_token_id, decoder_start_token_id=tokenizer.pad_token_id
    )
    ids |= dict(decoder_vocab_size=3 + len(german), share_encoder_decoder_embeddings=False) if separate else {}
    model = hf.MarianMTModel(hf.MarianConfig(**PAPER, **ids, activation_function="swish"))
    model.final_logits_bias.normal_(std=0.1)
    model.generation_config.update(num_beams=3, max_length=100, bad_words_ids=[[tokenizer.pad_token_id]])
    return Original(model, tokenizer, "" if separate else ">>deu<< ")


def m2m100(folder):
    symbols = pieces(path := folder / "sentencepiece.bpe.model", ENGLISH + GERMAN, vocab_size=300, model_type="bpe")
    vocab = table(folder / "vocab.json", ["<s>", "<pad>", "</s>", "<unk>", *symbols[:2:-1]])
    tokenizer = hf.M2M100Tokenizer(vocab, str(path), src_lang="en", tgt_lang="de")
    model = hf.M2M100ForConditionalGeneration(hf.M2M100Config(**PAPER, vocab_size=tokenizer.vocab_size + 108))
    return Original(model, tokenizer, language="__de__")


def nllb(folder):
    learner = Tokenizer(models.BPE(unk_token="<unk>"))
    learner.pre_tokenizer = pre_tokenizers.Metaspace()
    how = trainers.BpeTrainer(vocab_size=300, special_tokens=["<s>", "<pad>", "</s>", "<unk>"], show_progress=False)
    learner.train_from_iterator(ENGLISH + GERMAN, how)
    learnt = json.loads(learner.to_str())["model"]
    merges = list(map(tuple, learnt["merges"]))
    tokenizer = hf.NllbTokenizer(learnt["vocab"], merges, src_lang="eng_Latn", tgt_lang="deu_Latn")
    model = hf.M2M100ForConditionalGeneration(hf.M2M100Config(**PAPER, vocab_size=len(tokenizer) + 2))
    return Original(model, tokenizer, language="deu_Latn")


def _t5_tokenizer(folder, **how):
    ids = dict(pad_id=0, eos_id=1, unk_id=2, bos_id=-1, vocab_size=300)
    pieces(folder / "spiece.model", [*ENGLISH, *GERMAN, *[PREFIX] * 50], **ids, **how)
    return hf.T5Tokenizer.from_pretrained(folder)


def t5(folder):
    tokenizer, tasks = _t5_tokenizer(folder), {"translation_en_to_de": {"prefix": PREFIX, "num_beams": 2}}
    config = hf.T5Config(**LATER, vocab_size=len(tokenizer) + 5, decoder_start_token_id=0, task_specific_params=tasks)
    return Original(hf.T5ForConditionalGeneration(config), tokenizer, PREFIX)


def second_t5(folder, madlad=False):
    "Gated, with an output of its own: mT5, or MADLAD, which is asked for a language by one symbol."
    tokenizer = _t5_tokenizer(folder, user_defined_symbols=["<2fr>", "<2de>"] * madlad)
    kind = dict(feed_forward_proj="gated-gelu", tie_word_embeddings=False, decoder_start_token_id=2 * madlad)
    config = (hf.T5Config if madlad else hf.MT5Config)(**LATER, **kind, vocab_size=len(tokenizer))
    model = hf.AutoModelForSeq2SeqLM.from_config(config)
    model.lm_head.weight = torch.nn.Parameter(0.1 * torch.randn_like(model.lm_head.weight))
    return Original(model, tokenizer, "<2de> " * madlad)


KINDS = {
    "marian": marian,
    "marian-separate": lambda folder: marian(folder, separate=True),
    "m2m100": m2m100,
    "nllb": nllb,
    "t5": t5,
    "mt5": second_t5,
    "madlad": lambda folder: second_t5(folder, madlad=True),
}


def make(kind, folder, steps=120):
    "Marian is saved as a pickle, as most of OPUS-MT is; NLLB and mT5 in shards; and mT5 without `tokenizer.json`."
    torch.manual_seed(0)
    Path(folder).mkdir()
    original, rng = KINDS[kind](folder), random.Random(0)
    model, tokenizer, *_ = original
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(steps):
        batch = original.encode(*map(list, zip(*rng.sample(PAIRS, 12), strict=True)))
        batch["labels"][batch["labels"] == tokenizer.pad_token_id] = -100
        optimizer.zero_grad()
        model(**batch).loss.backward()
        optimizer.step()
    model.eval().save_pretrained(folder, max_shard_size="100KB" if kind in ("nllb", "mt5") else "1GB")
    tokenizer.save_pretrained(folder)
    if kind == "marian":
        (folder / "model.safetensors").unlink()
        torch.save(model.state_dict(), folder / "pytorch_model.bin")
    if kind == "mt5":
        (folder / "tokenizer.json").unlink()
    return original
