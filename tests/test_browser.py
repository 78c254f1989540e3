"""The site and the report in headless Chromium, wide and narrow: no broken link, image or script."""

import shutil
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from helpers import image_folder, sound_folder
from playwright.sync_api import sync_playwright

import curriculum_sd as csd

SITE = Path(__file__).parent.parent / "_docs"
CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "google-chrome", "chromium-browser"])), None)
INSPECT = """() => ({
    images: [...document.images].filter(image => !image.naturalWidth).map(image => image.src.slice(0, 80)),
    sounds: [...document.querySelectorAll("audio")].filter(audio => audio.error).length,
    links: [...document.links].filter(link => link.checkVisibility()).map(link => link.href),
    ids: [...document.querySelectorAll("[id]")].map(element => element.id),
    markup: document.body.innerText.match(/\\]\\(\\S+\\.(html|ipynb)\\S*/g) ?? [],
    formulas: [...document.querySelectorAll("span.math")].filter(span => !span.querySelector("math")).length,
})"""
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium on PATH")


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *details):
        pass


@contextmanager
def served(folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def faults_in(folder, names):
    """What is wrong with these pages. A request to any other host is a fault, and is never sent."""
    faults, pages = [], {}
    with served(folder) as base, sync_playwright() as playwright:
        offline = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
        page = playwright.chromium.launch(executable_path=CHROMIUM, args=offline).new_page()

        def note(fault):
            faults.append(f"{page.url.removeprefix(base)}: {fault}")

        page.on("pageerror", lambda error: note(f"script error {error}"))
        page.on("request", lambda sent: sent.url.startswith((base, "data:", "blob:")) or note(f"needs {sent.url}"))
        page.on("response", lambda got: got.status < 400 or "favicon" in got.url or note(f"lacks {got.url}"))
        for name in names:
            page.set_viewport_size({"width": 1300, "height": 900})
            page.goto(base + name)
            found = pages[name] = page.evaluate(INSPECT)
            kinds = ("images", "sounds", "formulas", "markup")
            faults += [f"{name}: broken {kind} {found[kind]}" for kind in kinds if found[kind]]
            page.set_viewport_size({"width": 390, "height": 800})
            if (width := page.evaluate("document.documentElement.scrollWidth")) > 392:
                note(f"{width} pixels wide on a phone")
    for name, found in pages.items():
        for link in {link for link in found["links"] if link.startswith(base)}:
            parts = urlsplit(link)
            target, anchor = unquote(parts.path[1:]) + "index.html" * parts.path.endswith("/"), unquote(parts.fragment)
            if not (folder / target).is_file() or (anchor and target in pages and anchor not in pages[target]["ids"]):
                faults.append(f"{name}: broken link {link.removeprefix(base)}")
    return faults


def test_each_kind_of_fault_is_noticed(tmp_path):
    page = '<a href="gone.html">a</a><a href="#gone">b</a><img src="gone.png"><script>gone()</script>'
    page += '<p style="width:900px">wide [a](b.html)'
    (tmp_path / "bad.html").write_text(page)
    faults = "\n".join(faults_in(tmp_path, ["bad.html"]))
    for expected in (
        "link gone.html",
        "link bad.html#gone",
        "broken images",
        "script error",
        "markup",
        "wide on a phone",
    ):
        assert expected in faults


def test_reports(tmp_path):
    sources = {
        "images": image_folder(tmp_path / "i", ("<script>x()", "a$b$"), 10),
        "sound": sound_folder(tmp_path / "s"),
    }
    for name, source in sources.items():
        csd.Study(source, csd.Recipe("fcn-4", epochs=2), out=tmp_path / name, seeds=2).run(workers=1, verbose=False)
    assert faults_in(tmp_path, [f"{name}/report.html" for name in sources]) == []


@pytest.mark.skipif(not SITE.is_dir(), reason="needs the site: make docs")
def test_the_site():
    names = sorted(path.relative_to(SITE).as_posix() for path in SITE.rglob("*.html"))
    assert "tutorials/your_folder.html" in names
    assert faults_in(SITE, names) == []
