"""Quarto runs this in nbdev's copy of the notebooks. It brings in the Markdown pages, and mends the links to them.

In the repository the notebooks are in nbs/, beside docs/. On the site they are at the top, above it.
"""

import json
import shutil
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

shutil.copytree(ROOT / "nbs/images", "images", dirs_exist_ok=True)
for source in [*ROOT.glob("docs/*.*"), ROOT / "data/README.md", ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md"]:
    copy = Path(str(source.relative_to(ROOT)).replace("README", "index"))  # Quarto passes over a README
    copy.parent.mkdir(exist_ok=True)
    shutil.copyfile(source, copy)

notebooks = [*Path().glob("*.ipynb"), *Path().glob("*/*.ipynb")]
for page in [*notebooks, *Path().glob("*.md"), *Path().glob("*/*.md")]:
    text, top = (
        page.read_text(encoding="utf-8").replace("data/README.md", "data/index.md"),
        "../" * (len(page.parts) - 1),
    )
    text = text.replace(f"]({top}{'../' if page in notebooks else 'nbs/'}", f"]({top}")
    page.write_text(text, encoding="utf-8")

# For any HTML output, Quarto would load two scripts from elsewhere. As raw Markdown, the tables need none.
for page in notebooks:
    notebook = json.loads(page.read_bytes())
    for data in (output.get("data", {}) for cell in notebook["cells"] for output in cell.get("outputs", [])):
        data.pop("application/vnd.jupyter.widget-view+json", None)  # so would a widget, which needs a kernel anyway
        if "text/html" in data:
            data["text/markdown"] = ["```{=html}\n", *data.pop("text/html"), "\n```"]
    page.write_text(json.dumps(notebook), encoding="utf-8")
