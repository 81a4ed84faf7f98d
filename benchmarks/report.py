"""The stored results, and the table and chart that are drawn from them."""

import json
import platform
import re
from importlib.metadata import version
from statistics import median

import torch
from matplotlib.figure import Figure

from .workers import THREADS, peer_version, proc

SECTIONS = {  # title and unit; is more better?
    "train": ("Training, target tokens a second", True),
    "fine-tune": ("Fine-tuning, target tokens a second", True),
    "race": ("Training to 35 BLEU, seconds", False),
    "translate": ("Batch translation, output tokens a second", True),
    "latency": ("One sentence, milliseconds", False),
    "startup": ("Start to first line, seconds", False),
}
COLUMNS = ["Work", "Ours", "Peer", "Theirs", "Ratio", "Target", "Peak MB, ours / theirs", "Of the limit", "Notes"]
NOTES = """\
Figures are medians of interleaved repeats, ± half their range. A ratio above 1 is in our favour. "Of the limit" \
counts our weight-matrix products, without padding and as if every beam lived as long as the best, \
against the fastest large product measured in that run.

- **Training**: pre-norm, Adam, dropout and smoothing of 0.1, 2,048 tokens a batch (25,000 on a GPU). `tiny` is 4+4 \
layers of width 128 and `small` 3+3 of 256, with 8,000 symbols; `base` has 37,000. The fastest peer is shown, \
and the target also asks for no more memory than it takes. `nn.Transformer` is compiled only where a row says so.
- **To 35 BLEU**: one run each, decided on the validation set, without reading the corpus. Ours is the shortest of \
several budgets that gets there; eole's is the first such checkpoint of one longer run.
- **Fine-tuning**: our default recipe on both sides, against `Seq2SeqTrainer` with batches of like lengths and fused \
AdamW. It runs in bf16 if the CPU has that and it is faster.
- **Translation**: the same weights on both sides. `quick` is trained for 1,500 updates; its `europarl` model and \
`t5-small` translate a part of newstest2014. Hugging Face runs our export, and there both sides get every fourth \
sentence. The peers' length penalty and stopping rule differ from ours, so some beam outputs do. CTranslate2 uses \
our tokeniser, so its memory includes torch.
"""


def figures(answers, value):
    return {"values": [value(answer) for answer in answers], "memory": max(answer["memory"] for answer in answers)}


def machine(device):
    cpu = f"{proc('cpuinfo', 'model name')} with {torch.backends.cpu.get_cpu_capability()}"
    hardware = f"{cpu}, {THREADS} thread{'s' * (THREADS > 1)}"
    versions = {"Python": platform.python_version(), "torch": version("torch")}
    versions |= {name: peer_version(name) for name in ("eole", "ctranslate2", "transformers")}
    hardware = f"{torch.cuda.get_device_name()}, with {hardware}" if device == "cuda" else hardware
    return f"{hardware}; {', '.join(f'{name} {number}' for name, number in versions.items() if number)}"


def stored(out):
    path = out / "speed.json"
    return json.loads(path.read_text()) if path.exists() else {}


def verdict(row):
    "The best peer, our ratio to it (for start-up, the difference), and whether that meets the target."
    medians = {name: median(system["values"]) for name, system in row["systems"].items()}
    ours, more = medians.pop("ours"), SECTIONS[row["section"]][1]
    if not medians:
        return None, None, False
    peer = (max if more else min)(medians, key=medians.get)
    if row["section"] == "startup":
        return peer, ours - medians[peer], ours - medians[peer] <= row["target"]
    if not row["systems"]["ours"].get("reached", True):
        return peer, None, False
    ratio = ours / medians[peer] if more else medians[peer] / ours
    fits = row["section"] != "train" or row["systems"]["ours"]["memory"] <= row["systems"][peer]["memory"]
    return peer, ratio, ratio >= row["target"] and fits


def _number(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _figure(system):
    values = system["values"]
    spread = f" ±{(max(values) - min(values)) / 2 / median(values):.0%}" * (len(values) > 1)
    return f"{'not in ' * (not system.get('reached', True))}{_number(median(values))}{spread}"


def _notes(row, peer):
    if "same" in row:
        yield f"{row['sentences']:,} sentences, {row['same']:.0%} alike"
    for name, system in row["systems"].items():
        if "bleu" in system:
            yield f"{name} {system['bleu']:.1f} BLEU"
        elif "valid" in system:
            yield f"{name} {system['valid']:.1f} BLEU, {system['test']:.1f} on the test set"
        elif name not in ("ours", peer):
            yield f"{name} {_number(median(system['values']))}"
        if system.get("reused"):
            yield f"{name} from an earlier run"


def cells(row):
    peer, ratio, met = verdict(row)
    ours, theirs = row["systems"]["ours"], row["systems"].get(peer)
    shape = "{:+.2f} s" if row["section"] == "startup" else "{:.2f}x"
    bound = "over " * (not (theirs or {}).get("reached", True))
    return [
        row["case"],
        _figure(ours),
        peer or "none installed",
        _figure(theirs) if peer else "",
        "" if ratio is None else bound + shape.format(ratio),
        f"{shape.replace('.2f', 'g').format(row['target'])}, {'met' if met else '**missed**'}" if peer else "",
        " / ".join(f"{system['memory'] / 1e6:,.0f}" for system in (ours, theirs) if system and system["memory"]),
        f"{row['share']:.0%}" if "share" in row else "",
        "; ".join(_notes(row, peer)),
    ]


def _groups(rows):
    "The rows under each heading."
    for device in ("cpu", "cuda"):
        for section, (title, _) in SECTIONS.items():
            if group := [row for row in rows if (row["section"], row["device"]) == (section, device)]:
                yield title + " (GPU)" * (device == "cuda"), sorted(group, key=lambda row: row["against"] or "")


def table(rows):
    lines = [COLUMNS, ["---"] * len(COLUMNS)]
    for title, group in _groups(rows):
        lines += [[f"**{title}**"] + [""] * (len(COLUMNS) - 1), *map(cells, group)]
    text = "<!-- Generated by `make bench`. -->\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)
    for name in dict.fromkeys(row["machine"] for row in rows):
        here = [row for row in rows if row["machine"] == name]
        limits = {precision: rate for row in here for precision, rate in row.get("limit", {}).items()}
        rates = ", ".join(f"{precision} {rate / 1e9:,.0f}" for precision, rate in limits.items())
        text += f"\nMeasured ({', '.join(dict.fromkeys(row['section'] for row in here))}) on {name}."
        text += f" Limits, in G operations a second: {rates}.\n" if rates else "\n"
    unmeasured = "This table has no figure from a GPU.\n\n" * all(row["device"] == "cpu" for row in rows)
    return f"{text}\n{unmeasured}{NOTES}"


def chart(rows):
    "A bar for each ratio, and a mark at its target."
    lines = []
    for title, group in _groups(rows):
        if bars := [row for row in group if row["section"] != "startup" and verdict(row)[1]]:
            lines += [re.sub(r",[ a-z]*[a-z]", "", title), *bars]  # without its unit
    figure = Figure(figsize=(8, 1 + 0.2 * len(lines)), layout="constrained")
    axes, labels = figure.subplots(), []
    for y, row in enumerate(lines):
        if isinstance(row, str):
            labels.append(row)
            continue
        peer, ratio, met = verdict(row)
        labels.append(f"{row['case']} · {peer.partition(',')[0]}")
        axes.barh(y, ratio - 1, left=1, color="tab:blue" if met else "tab:orange")
        axes.plot(row["target"], y, "k|")
        axes.annotate(
            f"{ratio:.1f}x",
            (1, y),
            xycoords=("axes fraction", "data"),
            xytext=(4, -3),
            textcoords="offset points",
            size=8,
        )
    axes.set_yticks(range(len(lines)), labels, size=8)
    for label, row in zip(axes.get_yticklabels(), lines, strict=True):
        label.set_weight("bold" if isinstance(row, str) else "normal")
    axes.use_sticky_edges = False
    axes.axvline(1, color="grey", linewidth=0.8)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set(ylim=(len(lines), -1), xlabel="Our speed over the peer's. Marks are targets; orange bars miss them.")
    axes.tick_params(left=False)
    return figure


def save(out, row):
    "Merge `row` into the stored results."
    rows = stored(out) | {" | ".join(str(row[key]) for key in ("device", "section", "case", "against")): row}
    out.mkdir(parents=True, exist_ok=True)
    (out / "speed.json").write_text("{\n" + ",\n".join(json.dumps({k: v})[1:-1] for k, v in rows.items()) + "\n}\n")


def draw(out):
    if rows := list(stored(out).values()):
        (out / "speed-table.md").write_text(table(rows), encoding="utf-8")
        chart(rows).savefig(out / "speed.png", dpi=110)
