"""Write the pages that are made from other sources: README.md and docs/reference.md."""

import re
from argparse import SUPPRESS
from pathlib import Path

import nbformat

from transformer.cli import make_parser, meaning_of
from transformer.config import BUDGETS, Config, DataConfig, ModelConfig, SearchConfig, TrainConfig
from transformer.presets import PRESETS, preset

ROOT = Path(__file__).parents[2]


def readme():
    """The Markdown cells of nbs/index.ipynb. Unlike nbdev_readme, this needs no Quarto."""
    cells = nbformat.read(ROOT / "nbs/index.ipynb", 4).cells
    text = "\n\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    text = re.sub(r"\]\((?!\w+:|#)", "](nbs/", text).replace("](nbs/../", "](")
    return f"<!-- Generated from nbs/index.ipynb by `make export`. -->\n\n{text}\n"


def _table(header, rows):
    rule = "|".join("-" * max(3, min(40, max(len(row[i]) for row in rows))) for i in range(len(header)))
    return "\n".join([f"| {' | '.join(header)} |", f"|{rule}|", *(f"| {' | '.join(row)} |" for row in rows)])


def _options(parser):
    for action in parser._actions:
        if action.default is not SUPPRESS:
            value = ",".join(action.choices) if action.choices else action.metavar or action.dest.upper()
            value = {0: "", "+": f"{value} …", "*": f"{value} …"}.get(action.nargs, value)
            meaning = (action.help or "") + " (required)" * bool(action.required and action.option_strings)
            yield [f"`{' '.join([*action.option_strings, value]).strip()}`", meaning]


def _setting(key):
    return [f"`{key}`", f"`{str('none' if key == 'auto' else getattr(Config(), key)).lower()}`", meaning_of(key)]


def _changes(name):
    config = preset(name)
    changed = [key for key, value in config if value != getattr(Config(), key) and key not in config.auto]
    changed = [key for key in changed if key not in BUDGETS or getattr(config, key)]
    listed = " ".join(f"`{key}={str(getattr(config, key)).lower()}`" for key in changed if key != "auto")
    fitted = f"; fitted to each run: {', '.join(f'`{key}`' for key in config.auto)}" if config.auto else ""
    return [f"`{name}`", listed + fitted or "None"]


def reference():
    parts = ["# Reference", "<!-- Generated from the code by `make export`. -->", "## Commands"]
    commands = next(action.choices for action in make_parser()._actions if isinstance(action.choices, dict))
    for name, parser in commands.items():
        parts += [f"### {name}", f"{parser.description[0].upper()}{parser.description[1:]}."]
        parts += [_table(["Argument", "Meaning"], rows)] if (rows := list(_options(parser))) else []
    parts += ["## Settings", "Give them by `--set key=value`, `--config FILE` or `preset(name, key=value)`."]
    groups = {"The network": ModelConfig, "Data": DataConfig, "Training": TrainConfig, "Search": SearchConfig}
    for title, group in groups.items():
        keys = [*group.model_fields, *["auto"] * (group is TrainConfig)]
        parts += [f"### {title}", _table(["Setting", "In `base`", "Meaning"], list(map(_setting, keys)))]
    parts += ["## Presets", _table(["Preset", "Changes from `base`"], list(map(_changes, PRESETS)))]
    return "\n\n".join(parts) + "\n"


PAGES = {"README.md": readme, "docs/reference.md": reference}

if __name__ == "__main__":
    for name, render in PAGES.items():
        (ROOT / name).write_text(render(), encoding="utf-8")
