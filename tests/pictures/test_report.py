"""`giry report`"""

import html
import json
import re
import shutil
import subprocess

import pytest

from annotations import run

SOURCE = """type X
type Tag = {"</pre><script>document.title = 1</script>", plain}
box f : X -> X
box g : X -> X
assume same: f = g
# Twice is as good as <once>.
check twice: f ; f = g ; g
check unfair: Flip(1/3) = Flip(1/2)
eval tag: uniform[Tag]
eval impossible: Flip(0) | is(1)
"""
BROWSER = shutil.which("chromium") or shutil.which("google-chrome")
PROBE = """<script>addEventListener("load", () => document.body.innerHTML = "<output>" + JSON.stringify({
  title: document.title,
  images: [...document.images].map(image => image.complete && image.naturalWidth > 0),
  links: [...document.links].map(link => document.querySelector(link.hash + " h2").firstChild.data.trim()),
  fetched: performance.getEntriesByType("resource").length,
  overflows: document.documentElement.scrollWidth > innerWidth,
}) + "</output>")</script>"""


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    (folder / "m.giry").write_text(SOURCE)
    assert run("report", folder / "m.giry", "-o", folder / "m.html").exit_code == 2
    return folder / "m.html"


def test_each_item_has_its_source_and_what_became_of_it(page):
    text = page.read_text(encoding="utf-8")
    same, twice, unfair, tag, impossible = map(html.unescape, re.findall("<section.*?</section>", text, re.S))
    assert "assume same: f = g" in same
    assert all(part in twice for part in ("as good as <once>.", ">proved<", "The proof"))
    assert all(part in unfair for part in (">refuted<", "on the left"))
    assert "The plot of tag" in tag
    assert "probability 0" in impossible
    assert "<script" not in text
    assert all(re.match("data:|#", address) for address in re.findall(r'(?:src|href)="([^"]*)"', text))


def test_the_status_is_that_of_check(tmp_path):
    (source := tmp_path / "m.giry").write_text("check unfair: Flip(1/3) = Flip(1/2)")
    assert run("report", source, "-o", tmp_path / "m.html").exit_code == 1
    assert run("report", source, "-o", source).exit_code == 2
    assert source.read_text().startswith("check")


@pytest.mark.skipif(not BROWSER, reason="needs Chromium")
def test_a_narrow_browser_shows_every_picture(page, tmp_path):
    (probed := tmp_path / "probed.html").write_bytes(page.read_bytes() + PROBE.encode())
    quiet = ["--disable-background-networking", "--disable-component-update", "--no-first-run", "--disable-gpu"]
    # Chromium's sandbox does not start for root, as which containers run.
    options = ["--headless", "--no-sandbox", *quiet, f"--user-data-dir={tmp_path / 'profile'}", "--window-size=500,800"]
    shown = subprocess.run([BROWSER, *options, "--dump-dom", probed.as_uri()], capture_output=True, timeout=120).stdout
    assert json.loads(re.search(rb"<output>(.*)</output>", shown)[1]) == {
        "title": "m.giry",
        "images": [True] * 7,
        "links": ["same", "twice", "unfair", "tag", "impossible"],
        "fetched": 0,
        "overflows": False,
    }
