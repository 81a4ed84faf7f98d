"""eole's own trainer and search, on our token ids written out as words."""

import time
from pathlib import Path

from eole.bin.run.train import train as fit
from eole.config.run import PredictConfig, TrainConfig
from eole.inference_engine import InferenceEnginePY
from eole.trainer import Trainer

from ..workers import Laps, receive, reply


def _fit(data, scratch, model, after_step, **training):
    "Train a pre-norm, tied model, calling `after_step(step, target tokens so far)`."
    out, width = Path(scratch, "eole"), model["d_model"]
    out.mkdir(exist_ok=True)
    (out / "ids.txt").write_text("".join(f"{i}\n" for i in range(4, model["vocab_size"])))  # it adds 4 of its own
    step_of = Trainer._train_step

    def train_step(trainer, batches, normalization, total, report, step):
        if step == 1:  # its one dropout setting also reaches inside the feed-forward network
            for name, module in trainer.model.named_modules():
                if name.endswith("mlp.dropout_1"):
                    module.p = 0.0
        step_of(trainer, batches, normalization, total, report, step)
        after_step(step, total.n_tokens)

    Trainer._train_step = train_step
    network = {
        **dict(architecture="transformer", hidden_size=width, heads=model["heads"], transformer_ff=model["d_ff"]),
        **dict(encoder={"layers": model["encoder_layers"]}, decoder={"layers": model["decoder_layers"]}),
        **dict(add_qkvbias=True, add_final_linear_bias=True, add_ffnbias=True, generator_bias=False),
        **dict(share_embeddings=True, share_decoder_embeddings=True),
        "embeddings": dict(word_vec_size=width, position_encoding_type="SinusoidalInterleaved"),
    }
    usual = {
        **dict(model_path=str(out), compute_dtype="bf16", self_attn_backend="pytorch", log_attention_entropy=False),
        **dict(batch_type="tokens", normalization="tokens", num_workers=0),
        **dict(bucket_size=Path(data, "src.txt").read_text().count("\n"), param_init_method="xavier_uniform"),
        **dict(optim="adam", adam_beta2=0.98, max_grad_norm=0, label_smoothing=0.1),
        **dict(dropout=[model["dropout"]], attention_dropout=[0.0]),
    }
    vocab = dict(src_vocab=str(out / "ids.txt"), src_vocab_size=model["vocab_size"], share_vocab=True)
    corpus = {"corpus": {"path_src": f"{data}/src.txt", "path_tgt": f"{data}/tgt.txt"}}
    fit(TrainConfig(**vocab, data=corpus, model=network, training=usual | training, seed=1))


def train(data, scratch, model, batch_tokens, steps, device, mixed):
    laps = Laps(device)

    def after_step(step, tokens):
        if step % steps == 0:
            laps.end(tokens)

    _fit(data, scratch, model, after_step, batch_size=batch_tokens, use_amp=mixed, learning_rate=1e-5)


def race(data, scratch, model, batch_tokens, steps, every, mixed, recipe, limit):
    "First answer with the time of each checkpoint; then translate with the checkpoint that each request names."
    receive()
    clock = {}

    def after_step(step, _):
        clock[step] = time.perf_counter()
        if clock[step] - clock[1] > limit:
            raise TimeoutError

    budget = dict(train_steps=steps, save_checkpoint_steps=every, valid_steps=steps + 1)
    try:
        _fit(data, scratch, model, after_step, batch_size=batch_tokens, use_amp=mixed, **budget, **recipe)
    except TimeoutError:
        clock.popitem()  # that step was not saved
    reply(checkpoints=[(step, now - clock[1]) for step, now in clock.items() if step % every == 0])
    while request := receive():
        search = dict(beam_size=4, batch_size=64, max_length=100, ban_unk_token=True, self_attn_backend="pytorch")
        config = PredictConfig(
            model_path=f"{scratch}/eole/step_{request['step']}", src="", compute_dtype="fp32", **search
        )
        *_, found = InferenceEnginePY(config).infer_list([" ".join(map(str, ids)) for ids in request["sources"]])
        reply(targets=[[int(word) for word in best.split() if word.isdigit()] for best, *_ in found])
