"""The built site and JupyterLab, in Chromium. Screenshots are left in the folder that SCREENSHOTS names, if any."""

import os
import re
import secrets
import shutil
import socket
import subprocess
import threading
from functools import partial
from html.parser import HTMLParser
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

import nbformat
import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.helpers import NOTEBOOKS, ROOT, wait_until
from transformer.run import Run
from transformer.run.progress import Progress
from transformer.translate import Translator

pytestmark = pytest.mark.browser
SITE = ROOT / "_docs"
PAGES = sorted(SITE.rglob("*.html"))


@pytest.fixture(scope="module")
def browser():
    "It can ask only this machine for anything."
    program = shutil.which("chromium") or shutil.which("chromium-browser") or pytest.fail("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program, args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        )


@pytest.fixture
def page(browser):
    "It keeps its `errors`."
    with browser.new_context(viewport={"width": 1400, "height": 1000}) as context:
        page = context.new_page()
        page.errors = []
        page.on("console", lambda m: m.type == "error" and page.errors.append((page.url, m.text, m.location["url"])))
        page.on("pageerror", lambda error: page.errors.append((page.url, str(error))))
        page.on("dialog", lambda dialog: (page.errors.append(dialog.message), dialog.dismiss()))
        yield page


def shoot(page, name):
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}.png"))


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *args):
        pass


@pytest.fixture(scope="module")
def site():
    "Below a path, as on GitHub Pages."
    assert PAGES, "run `make docs`"
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=ROOT)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/_docs"
        server.shutdown()


class Links(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.ids, self.links = {""}, set()
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.ids |= {value for key, value in attrs if key == "id"}
        self.links |= {value for key, value in attrs if key in ("href", "src") and value}


def test_every_page_is_in_the_sidebar_and_no_link_is_dead(site):
    parsed, dead = {path: Links(path) for path in PAGES}, []
    for path, found in parsed.items():
        for link in map(urlsplit, found.links):
            target = (path.parent / unquote(link.path)).resolve() if link.path else path
            fine = target.is_file() and target.suffix not in (".md", ".ipynb") and target.is_relative_to(SITE)
            if not link.scheme and not (
                fine and (target not in parsed or unquote(link.fragment) in parsed[target].ids)
            ):
                dead.append((path.name, link.geturl()))
    assert not dead
    assert set(PAGES) <= {(SITE / link).resolve() for link in parsed[SITE / "index.html"].links if len(link) < 99}
    assert len(PAGES) >= len([*NOTEBOOKS, *ROOT.glob("docs/*.md")])


def test_every_page_fits_a_phone_and_has_no_error(site, page):
    page.set_viewport_size({"width": 390, "height": 844})
    for path in PAGES:
        page.goto(f"{site}/{path.relative_to(SITE).as_posix()}")
        assert page.evaluate("document.documentElement.scrollWidth") <= 390, path.name
        assert page.evaluate("[...document.images].every(image => image.naturalWidth)"), path.name
        prose = page.evaluate("[...document.querySelectorAll('main section > p')].map(p => p.innerText).join()")
        assert not re.search(r"\\(frac|sum|mathrm|text)|\$\$", prose), path.name
        if path.stem in ("index", "model", "reference"):
            shoot(page, f"phone-{path.parent.name}-{path.stem}")
    assert not page.errors


def test_equations_code_and_chinese_are_drawn(site, page):
    page.goto(f"{site}/model.html#attention")
    top, bottom = (part.bounding_box() for part in page.locator("math mfrac").first.locator("> *").all())
    assert top["y"] + top["height"] <= bottom["y"] + 1  # a fraction is stacked
    expect(page.locator("pre", has_text="def attention(")).to_be_visible()
    shoot(page, "model")

    page.goto(f"{site}/index.html")
    shoot(page, "index")
    expect(page.get_by_role("heading", name="快速上手")).to_be_visible()
    draw = """text => {
        const canvas = document.createElement('canvas'), pen = canvas.getContext('2d');
        pen.font = getComputedStyle(document.querySelector('main p')).font;
        pen.fillText(text, 10, 50);
        return canvas.toDataURL();
    }"""
    assert page.evaluate(draw, "快") != page.evaluate(draw, "速") != page.evaluate(draw, "\U0010ffff")


def test_search_finds_a_section(site, page):
    page.goto(f"{site}/docs/tutorial.html")
    page.locator("#quarto-search button").first.click()
    page.locator("input.aa-Input").fill("length penalty")
    page.locator(".aa-Item a[href*='beam.html']").first.click()
    expect(page).to_have_url(re.compile(r"/_docs/beam\.html"))
    assert not page.errors


@pytest.fixture
def lab(tmp_path):
    "`make lab`, on copies of Training and Test without their outputs. Returns the address that opens a notebook."
    (tmp_path / "nbs").mkdir()
    for name in "Training", "Test", "index":
        notebook = nbformat.read(ROOT / f"nbs/{name}.ipynb", 4)
        for cell in notebook.cells:
            cell.source = cell.source.replace("demo_dataset()", '"sample"').replace("= {}  #", '= {"steps": 99999}  #')
            cell.update({"outputs": []} if cell.cell_type == "code" else {})
        nbformat.write(notebook, tmp_path / f"nbs/{name}.ipynb")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port, token = probe.getsockname()[1], secrets.token_hex()
    options = (
        f"--no-browser --allow-root --ip 127.0.0.1 --port {port} --port-retries 0 --IdentityProvider.token={token}"
    )
    options += " --LabApp.news_url=None --LabApp.extension_manager=readonly"
    options += " --LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"
    command = ["make", "-n", "--no-print-directory", "-o", "setup", "lab", f"LAB={options}"]
    program, *words = subprocess.check_output(command, cwd=ROOT, text=True).split()
    home = {name: str(tmp_path / ".home") for name in ("JUPYTER_CONFIG_DIR", "JUPYTER_RUNTIME_DIR")}
    with psutil.Popen(
        [ROOT / program, *words], cwd=tmp_path, env=os.environ | home | {"OMP_NUM_THREADS": "1"}
    ) as server:
        try:
            wait_until(server, lambda: any(tmp_path.glob(".home/jpserver-*.json")))
            yield lambda name: f"http://127.0.0.1:{port}/lab/tree/nbs/{name}.ipynb?token={token}&reset"
        finally:
            for process in [*server.children(recursive=True), server]:
                process.kill()


def run_all(page, address):
    page.goto(address)
    expect(page.get_by_text("Python 3 (ipykernel) | Idle")).to_be_visible(timeout=90_000)
    page.get_by_role("menuitem", name="Run", exact=True).click()
    page.locator(".lm-Menu").get_by_text("Run All Cells", exact=True).click()
    expect(page.locator(".jp-InputPrompt", has_text=re.compile(r"\[[*\d]\]")).first).to_be_visible()


def no_noise(page):
    outputs = page.locator(".jp-OutputArea-output").all_inner_texts()
    assert outputs and not [text for text in outputs if re.search("Warning|Traceback|Error", text)]


def test_training_is_live_and_the_stop_button_keeps_the_run(page, lab, tmp_path):
    page.set_viewport_size({"width": 1400, "height": 3000})
    run_all(page, lab("Training"))
    samples = page.locator(".jp-OutputArea-output table", has_text="A happy girl eats")
    expect(samples).to_be_visible(timeout=120_000)
    expect(page.locator(".jp-OutputArea-output img")).to_be_visible()
    page.locator("[data-command='notebook:interrupt-kernel']").first.click()
    expect(page.locator(".jp-OutputArea-output table", has_text="perplexity")).to_be_visible(timeout=60_000)
    step = Progress.of(Run(tmp_path / "runs/sample-quick-steps=99999")).step
    assert 30 <= step < 99_999
    expect(page.locator(".jp-OutputArea-output", has_text=f"saved at step {step}.")).to_be_attached()
    no_noise(page)
    shoot(page, "training")


def test_the_explorer(page, lab, tmp_path, run):
    shutil.copytree(ROOT / "tests/stored/format-1/run", tmp_path / "runs/older")
    shutil.copytree(run, tmp_path / "runs/newer")
    (tmp_path / "runs/newer/last.safetensors").touch()
    page.set_viewport_size({"width": 1400, "height": 7000})
    run_all(page, lab("Test"))
    box = page.locator(".jupyter-widgets.widget-vbox")
    typed, best, (tree, attention) = (
        box.get_by_label("Sentence"),
        box.locator("table b"),
        (box.locator("img").nth(i) for i in (0, 1)),
    )
    expect(typed).to_be_visible(timeout=120_000)

    sentence = "A tall cook reads a book at night."
    for name in "newer", "older":
        box.get_by_label("Run").select_option(f"runs/{name}")
        typed.fill(sentence)
        typed.press("Enter")
        expected = Translator.load(tmp_path / "runs" / name).n_best([sentence], 4)[0]
        expect(best).to_have_text([each.text for each in expected], timeout=30_000)
    expect(page.locator(".jp-Notebook-ExecutionIndicator[data-status=idle]")).to_be_visible()
    expect(tree).to_be_visible()
    before = attention.get_attribute("src")
    box.get_by_label("Head").fill("2")
    box.get_by_label("Head").press("Enter")
    expect(attention).not_to_have_attribute("src", before, timeout=30_000)
    shoot(box, "explorer")

    typed.fill(hostile := "<script>alert(1)</script> $x$")
    typed.press("Enter")
    expect(box.locator("p")).to_have_text(hostile, timeout=30_000)
    assert not box.locator("script, mjx-container").count() and not [e for e in page.errors if isinstance(e, str)]
    no_noise(page)
