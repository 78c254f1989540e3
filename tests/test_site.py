"""The built site in headless Chromium: its pages, its lessons, its sidebar and its search."""

from collections import Counter
from pathlib import Path

import pytest
from page_checks import NEEDS_CHROMIUM, PHONE, WIDE, browsing, faults_in, lesson_faults

import curriculum_sd as csd

SITE = Path(__file__).parent.parent / "_docs"
pytestmark = [NEEDS_CHROMIUM, pytest.mark.skipif(not SITE.is_dir(), reason="needs the site: make docs")]
NOT_METHODS = {"score_dynamics", "stddev_direction", "teacher_features", "Pacing"}
ENTRIES = {
    "label_issues": "audit.html#label_issues",
    "Recipe": "training.html#Recipe",
    "load": "data.html#load",
    "train": "training.html#train",
    "audit": "audit.html#audit",
    "compare": "verdicts.html#compare",
    "Scores": "scores.html#Scores",
    "difficulty": "scores.html#difficulty",
    "Curriculum": "curricula.html#Curriculum",
    "SuperLoss": "curricula.html#SuperLoss",
    "Data.apply": "data.html#Data-apply",
    "csd.embed": "audit.html#embed",
    "curriculum-sd study": "commands.html#curriculum-sd-study",
}
LESSONS = {"DCL": "curriculum/dcl.html", "logarithmic pacing": "curriculum/pacing.html#log"}


def test_no_page_has_a_fault():
    names = sorted(path.relative_to(SITE).as_posix() for path in SITE.rglob("*.html"))
    assert "tutorials/photos.html" in names
    assert faults_in(SITE, names) == []


def test_every_method_has_a_lesson_with_a_formula_its_code_and_a_picture():
    with browsing(SITE) as (page, base):
        page.goto(base + "methods.html")
        links = page.locator("main td:first-child a").evaluate_all("links => links.map(a => [a.innerText, a.href])")
    taught = {name for text, _ in links for name in text.split(", ")}
    methods = {*csd.scoring.__all__, *csd.pacing.__all__, *csd.online.__all__, "DynamicCurriculum"}
    assert methods - NOT_METHODS <= taught
    assert lesson_faults(SITE, [address.removeprefix(base) for _, address in links]) == []


def test_the_sidebar_repeats_no_name():
    with browsing(SITE) as (page, base):
        page.goto(base)
        names = Counter(page.locator("#quarto-sidebar .menu-text").all_text_contents())
    assert len(names) > 100
    assert [name for name, count in names.items() if count > 1] == []


def test_search_gives_the_reference_entry_among_its_first_three_hits():
    misses = {}
    with browsing(SITE) as (page, base):
        for name, entry in ({name: f"reference/{entry}" for name, entry in ENTRIES.items()} | LESSONS).items():
            page.goto(base)
            page.locator(".aa-DetachedSearchButton").click()
            page.locator(".aa-Input").fill(name)
            hits = page.locator(".aa-Item a.search-result-link")
            hits.first.wait_for()
            addresses = hits.evaluate_all("links => links.map(a => a.pathname + a.hash)")[:3]
            if f"/{entry}" not in addresses[: 1 if name in LESSONS else 3]:
                misses[name] = addresses
    assert misses == {}


@pytest.mark.parametrize("screen", [WIDE, PHONE], ids=["wide", "phone"])
def test_a_link_to_a_section_lands_with_its_heading_in_view(screen):
    gap = """() => document.querySelector("#infobatch h2").getBoundingClientRect().top
        - Math.max(0, document.querySelector("#quarto-header").getBoundingClientRect().bottom)"""
    with browsing(SITE) as (page, base):
        page.set_viewport_size(screen)
        page.goto(f"{base}curriculum/online.html#infobatch")
        page.wait_for_function(f"() => {{ const gap = ({gap})(); return gap >= 0 && gap < 250; }}", timeout=10_000)
        assert page.locator("#infobatch h2").is_visible()
