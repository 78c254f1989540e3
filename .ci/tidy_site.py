"""Finishes what Quarto wrote: the site's scripts and search index, and the README's links. `make docs` runs this."""

import json
import re
from pathlib import Path

from site_builder.reference import anchor_of, first_sentence, members_of, short_name
from site_builder.reference_pages import listed_names

ROOT = Path(__file__).parent.parent
SITE = ROOT / "_docs"
# Quarto loads these from another host for any page with an HTML output, in case it is a widget.
WIDGETS = (
    r'<script src="https://cdn\.jsdelivr\.net/npm/(jquery|requirejs)[^>]*></script>|<script[^>]*>define\(.*?</script>'
)
PICTURE = r'<img src="(.*?)" data-fig-alt="(.*?)" alt="(.*?)" />'  # its file, its description and its caption
# What people call a method, where that is not its name in the code.
LESSONS = {
    "DCL": ("curriculum/dcl.html", "Dynamic curriculum learning"),
    "logarithmic pacing": ("curriculum/pacing.html#log", "pacing.Log"),
    "exponential pacing": ("curriculum/pacing.html#exp", "pacing.Exp"),
    "square-root pacing": ("curriculum/pacing.html#root", "pacing.Root"),
    "linear pacing": ("curriculum/pacing.html#linear", "pacing.Linear"),
    "quadratic pacing": ("curriculum/pacing.html#quadratic", "pacing.Quadratic"),
    "step pacing": ("curriculum/pacing.html#step", "pacing.Step"),
    "RHO-loss": ("curriculum/online.html#skipsuspects", "online.SkipSuspects"),
    "progressive resizing": ("curriculum/online.html#resolution", "online.Resolution"),
}


def remove_outside_scripts() -> None:
    for page in SITE.rglob("*.html"):
        page.write_text(re.sub(WIDGETS, "", page.read_text(encoding="utf-8")), encoding="utf-8")


def search_entry(href: str, name: str, text: str) -> dict[str, str]:
    """The name is the whole title and the whole section. The search ranks such a match above all others."""
    return {"objectID": href, "href": href, "title": name, "section": name, "text": text.replace("`", "")}


def index_the_reference() -> None:
    """Give each public name, and each of `LESSONS`, an entry of its own. Those come first, and so win a tie."""
    file = SITE / "search.json"
    others = [entry for entry in json.loads(file.read_text()) if not entry["href"].startswith("reference/")]
    entries = [search_entry(href, name, f"{name}: the lesson on {what}.") for name, (href, what) in LESSONS.items()]
    for listed in listed_names(ROOT / "nbs/reference"):
        page = "reference/" + re.sub(r"^\d+_", "", listed.page).replace(".ipynb", ".html")
        text = f"{listed.name}: {listed.summary}"
        entries.append(search_entry(f"{page}#{listed.anchor}", short_name(listed.name), text))
        if not listed.is_command:
            for name, member in members_of(listed.name).items():
                entries.append(search_entry(f"{page}#{anchor_of(name)}", name, first_sentence(member)))
    file.write_text(json.dumps(entries + others))


def source_of(link: re.Match[str]) -> str:
    """The README is the home page, one folder up. Its links lead to the notebooks and not to their pages."""
    target = Path(link[1].lstrip("./"))
    if target.suffix in (".html", ".ipynb"):
        notebooks = (ROOT / "nbs" / target.parent).glob("*.ipynb")
        notebook = next(
            file for file in notebooks if re.sub(r"^\d+_", "", file.stem) == re.sub(r"^\d+_", "", target.stem)
        )
        target = target.with_name(notebook.name)
    return f"](nbs/{target.as_posix()})"


def link_the_readme() -> None:
    readme = ROOT / "README.md"
    text = re.sub(PICTURE, r"![\2](\1)\n\n\3", readme.read_text(encoding="utf-8"))
    text = re.sub(r"\]\((?!https?:|nbs/)([^)#]+)(?:#[^)]*)?\)", source_of, text)
    readme.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    remove_outside_scripts()
    index_the_reference()
    link_the_readme()
