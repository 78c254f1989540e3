"""The reference's pages. A notebook in `nbs/reference/` holds only headings and examples, and this fills in the rest.

`## csd.load`, or a whole path, gets its entry, and a class's members follow its example. `## curriculum-sd audit` gets
the command's arguments, `## Data flags` and `## Recipe flags` their tables, and `## By task` the index of all names.
"""

import json
import re
from pathlib import Path
from typing import NamedTuple

from site_builder.flag_tables import command_description, command_summary, group_description
from site_builder.reference import anchor_of, description, first_sentence, members_of, short_name, subject_of

NAME = re.compile(r"## ((?:csd|curriculum_sd)\.[\w.]+)$", re.MULTILINE)
COMMAND = re.compile(r"## curriculum-sd (\w+)$", re.MULTILINE)
FLAGS = re.compile(r"## (Data|Recipe) flags$", re.MULTILINE)


class Listed(NamedTuple):
    """A name or a command, and the page of the reference that it is on."""

    name: str
    page: str  # the notebook's file name
    task: str  # the page's title

    @property
    def is_command(self) -> bool:
        return self.name.startswith("curriculum-sd ")

    @property
    def anchor(self) -> str:
        return self.name.replace(" ", "-") if self.is_command else short_name(self.name)

    @property
    def summary(self) -> str:
        return command_summary(self.name.split()[1]) if self.is_command else first_sentence(subject_of(self.name))


def listed_names(folder: Path) -> list[Listed]:
    """All that the notebooks in the reference's folder have a heading for, in their order."""
    listed = []
    for file in sorted(folder.glob("*.ipynb")):
        cells = json.loads(file.read_text(encoding="utf-8"))["cells"]
        headings = ["".join(cell["source"]).partition("\n")[0] for cell in cells if cell["cell_type"] == "markdown"]
        task = headings[0].removeprefix("# ")
        for heading in headings:
            if NAME.match(heading) or COMMAND.match(heading):
                listed.append(Listed(heading.removeprefix("## "), file.name, task))
    return listed


def index_by_task(listed: list[Listed]) -> str:
    """A table of names for each page, as Markdown."""
    lines = []
    for task in dict.fromkeys(entry.task for entry in listed):
        lines += ["", f"## {task}", "", "| name | purpose |", "|---|-----|"]
        for entry in listed:
            if entry.task == task:
                lines.append(f"| [`{short_name(entry.name)}`]({entry.page}#{entry.anchor}) | {entry.summary} |")
    return "\n".join(lines)


def filled_in(text: str, folder: Path) -> str:
    """A Markdown cell of a notebook in the reference's folder, with all that its heading stands for."""
    heading, _, remarks = text.partition("\n")
    if NAME.match(heading):
        name = heading.removeprefix("## ")
        subject = subject_of(name)
        module_page = subject.__module__.removeprefix("curriculum_sd.").replace(".", "/")
        title = f"## {short_name(name)} {{#{short_name(name)}}}"
        return "\n\n".join([title, description(name, subject), f"[Source](../{module_page}.ipynb). {remarks.strip()}"])
    if COMMAND.match(heading):
        return "\n\n".join([heading, command_description(heading.split()[2]), remarks])
    if FLAGS.match(heading):
        return "\n\n".join([heading, remarks, group_description(heading.split()[1].lower())])
    return index_by_task(listed_names(folder)) if heading == "## By task" else text


def member_entries(text: str) -> str:
    """The entries of the members of the class that a cell's heading names. It is empty for any other cell."""
    named = NAME.match(text)
    members = members_of(named[1]) if named else {}
    entries = [f"### {name} {{#{anchor_of(name)}}}\n\n{description(name, member)}" for name, member in members.items()]
    return "\n\n".join(entries)
