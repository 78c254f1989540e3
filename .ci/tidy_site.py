"""Removes what Quarto and nbdev add to the site for no use, and links the README's paths. `make docs` runs this."""

import re
from functools import cache, partial
from pathlib import Path

SITE = Path(__file__).parent.parent / "_docs"
# Quarto loads these from another host for any page with an HTML output, in case it is a widget.
WIDGETS = (
    r'<script src="https://cdn\.jsdelivr\.net/npm/(jquery|requirejs)[^>]*></script>|<script[^>]*>define\(.*?</script>'
)
# nbdev links any word in backticks that is also a helper's name, though helpers have no place in the reference.
AUTOMATIC = r'<a href="([^":#]+\.html)#([^"]+)">(<code>[\w.]+</code>)</a>'


@cache
def anchors(page: Path) -> set[str]:
    return set(re.findall(r' id="([^"]+)"', page.read_text(encoding="utf-8")))


def link_if_documented(page: Path, link: re.Match[str]) -> str:
    return link[0] if link[2] in anchors((page.parent / link[1]).resolve()) else link[3]


def link_to_page(path: re.Match[str]) -> str:
    """The home page is the README too, so it names notebooks and folders by their path. Here each leads to its page."""
    source = SITE.parent / "nbs" / path[1]
    notebook = min(source.glob("*.ipynb")) if source.is_dir() else source
    target = re.sub(r"/\d+_", "/", notebook.relative_to(SITE.parent / "nbs").with_suffix(".html").as_posix())
    return f'<a href="{target}">{path[1].removesuffix(".ipynb").removesuffix("/")}</a>'


home = SITE / "index.html"
home.write_text(re.sub(r"<code>nbs/([\w./]+)</code>", link_to_page, home.read_text(encoding="utf-8")), encoding="utf-8")
for page in SITE.rglob("*.html"):
    text = re.sub(WIDGETS, "", page.read_text(encoding="utf-8"))
    page.write_text(re.sub(AUTOMATIC, partial(link_if_documented, page), text), encoding="utf-8")
