"""Write README.md from the Markdown cells of nbs/index.ipynb. Unlike nbdev_readme, this needs no Quarto."""

import re
from pathlib import Path

import nbformat

ROOT = Path(__file__).parents[1]


def render():
    cells = nbformat.read(ROOT / "nbs/index.ipynb", 4).cells
    text = "\n\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    text = re.sub(r"\]\((?!\w+:|#)", "](nbs/", text).replace("](nbs/../", "](")
    return f"<!-- Generated from nbs/index.ipynb by `make export`. -->\n\n{text}\n"


if __name__ == "__main__":
    (ROOT / "README.md").write_text(render(), encoding="utf-8")
