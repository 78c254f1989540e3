"""From a notebook to a page: it shows the exported code, and links each public name to the reference.

`pyproject.toml` puts `SitePage` in the place of nbdev's own steps. It runs no cell, so a page has the outputs that its
notebook was saved with. A long cell is folded, and `#| code-fold: true` or `false` decides that for any cell.
"""

import ast
import os
import re
from pathlib import Path
from typing import Any

from fastcore.nbio import mk_cell

from site_builder.reference import short_name
from site_builder.reference_pages import filled_in, listed_names, member_entries

LONGEST_OPEN_CELL = 40  # lines
OTHER_MEANINGS = {"train", "random", "norm", "ensemble", "agreement", "dual", "main", "granularity", "robustness"}


def shortened(code: str) -> str:
    """The code without its imports, and with each docstring cut to its summary."""
    lines = code.splitlines()
    for node in reversed(ast.parse(code).body):
        if isinstance(node, ast.Import | ast.ImportFrom):
            del lines[node.lineno - 1 : node.end_lineno]
    text = re.sub(r'\n\n +(?:Args|Returns):\n.*?"""', '"""', "\n".join(lines), flags=re.DOTALL)
    return re.sub(r"\n{4,}", "\n\n\n", text).strip()


def shown_code(source: str) -> str | None:
    """An exported cell with Quarto's options for it, or None if it has nothing to show."""
    options = re.findall(r"^#\|.*", source, re.MULTILINE)
    code = shortened(re.sub(r"^#\|.*\n?", "", source, flags=re.MULTILINE))
    if not code:
        return None
    if not any("code-fold" in option for option in options) and code.count("\n") >= LONGEST_OPEN_CELL:
        options.append("#| code-fold: true")
    defined = [node.name for node in ast.parse(code).body if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    options.append(f'#| code-summary: "The code of {", ".join(defined) or "the constants"}"')
    return "\n".join([*options, "#| classes: exported", code])


def with_links(text: str, targets: dict[str, str]) -> str:
    """The Markdown with those names linked. A name that has been linked is taken out of `targets`."""

    def link(found: re.Match[str]) -> str:
        target = targets.pop(found["name"], None)
        return f"[{found[0]}]({target})" if target else found[0]

    left_alone = r"```.*?```|^#[^\n]*|\[[^\]\n]*\]\("
    mention = r"`(?:csd\.(?:\w+\.)?)?(?P<name>\w+)`"
    return re.sub(f"{left_alone}|{mention}|`[^`\n]*`", link, text, flags=re.DOTALL | re.MULTILINE)


class SitePage:
    """nbdev's last step for one notebook. nbdev calls `begin`, and drops each cell whose source is then None."""

    def __init__(self, nb: Any) -> None:
        self.notebook = nb
        self.folder = Path(nb.path_).parent
        self.reference = next(folder for folder in Path(nb.path_).parents if folder.name == "nbs") / "reference"

    def begin(self) -> None:
        if self.folder == self.reference:
            self.fill_in_entries()
        else:
            self.link_names()
        for cell in self.notebook.cells:
            if "default_exp" in cell.directives_:
                cell.source = None
            elif cell.directives_.keys() & {"export", "exporti"}:
                cell.source = shown_code(cell.source)

    def fill_in_entries(self) -> None:
        cells = []
        members = ""  # they wait until the class's example is over
        for cell in self.notebook.cells:
            if cell.cell_type == "markdown" and cell.source.startswith("## "):
                cells.append(mk_cell(members, "markdown"))
                members = member_entries(cell.source)
                cell.source = filled_in(cell.source, self.reference)
            cells.append(cell)
        self.notebook.cells = [*cells, mk_cell(members, "markdown")]

    def link_names(self) -> None:
        way = Path(os.path.relpath(self.reference, self.folder)).as_posix()
        targets = {
            short_name(entry.name): f"{way}/{entry.page}#{entry.anchor}" for entry in listed_names(self.reference)
        }
        targets = {name: target for name, target in targets.items() if name not in OTHER_MEANINGS}
        for cell in self.notebook.cells:
            if cell.cell_type == "markdown":
                cell.source = with_links(cell.source, targets)
