"""What builds the site: entries from docstrings, tables of flags, and pages from notebooks."""

from pathlib import Path

from nbdev.process import NBProcessor

from site_builder.flag_tables import command_description, group_description
from site_builder.reference import (
    Docstring,
    description,
    first_sentence,
    members_of,
    parameters_of,
    public_members,
    read_docstring,
    short_name,
    signature_text,
    subject_of,
)
from site_builder.reference_pages import filled_in, index_by_task, listed_names, member_entries
from site_builder.site_pages import SitePage, shortened, shown_code, with_links

NOTEBOOKS = Path(__file__).parent.parent / "nbs"


def test_an_entry_comes_from_its_docstring():
    def area(width, *, height=1):
        """The area of a rectangle.

        Args:
            width: One side.
            height: The other side,
                in the same unit.
        """
        return width * height

    assert read_docstring(area).parameters == {"width": "One side.", "height": "The other side, in the same unit."}

    assert [parameter.name for parameter in parameters_of(area)] == ["width", "height"]
    assert list(public_members(Docstring)) == []

    assert subject_of("csd.pacing.Log").__name__ == short_name("csd.pacing.Log") == "Log"
    assert first_sentence(subject_of("csd.pacing.Step")) == "Stays at `start`, then jumps to `end`."

    assert "area(width, *, height=1)" in description("area", area)
    assert "| `width` | One side. |" in description("area", area)
    assert signature_text("load", lambda model="resnet18.a1_in1k": None) == "load(model='resnet18.a1_in1k')"
    assert list(members_of("csd.pacing.Pacing")) == ["Pacing.fraction", "Pacing.size", "Pacing.in_words"]


def test_a_heading_is_filled_in():
    load = next(entry for entry in listed_names(NOTEBOOKS / "reference") if entry.name == "csd.load")
    assert "| [`load`](1_data.ipynb#load) |" in index_by_task([load])

    entry = filled_in("## csd.pacing.Constant\nSee the lesson.", (NOTEBOOKS / "reference"))
    assert "csd.pacing.Constant(keep: float)" in entry
    assert entry.endswith("[Source](../curriculum/pacing.ipynb). See the lesson.")
    assert member_entries("## csd.pacing.Pacing").startswith("### Pacing.fraction {#Pacing-fraction}")


def test_a_page_shows_its_code_and_links_its_names():
    cell = (
        'import math\n\n\ndef half(x):\n    """Halve it.\n\n    Args:\n        x: A number.\n    """\n    return x / 2'
    )
    assert shortened(cell) == 'def half(x):\n    """Halve it."""\n    return x / 2'
    assert shown_code("import math") is None
    assert "code-fold" not in shown_code(cell) and "code-fold: true" in shown_code("x = 1\n" * 50)

    text = "# `load`\n[Use `load`](a.ipynb), `csd.load` and `load`."
    assert with_links(text, {"load": "b.ipynb"}) == "# `load`\n[Use `load`](a.ipynb), [`csd.load`](b.ipynb) and `load`."

    pacing = NBProcessor(
        (NOTEBOOKS / "curriculum/pacing.ipynb").resolve(), [SitePage], rm_directives="quarto", process=True
    ).nb
    page = "\n".join(cell.source for cell in pacing.cells)
    assert "return math.sqrt(u)" in page and "Args:" not in page
    assert "[`Log`](../reference/5_curricula.ipynb#Log)" in page


def test_a_command_is_described_from_its_parser():
    assert "| `--subset N` | use a stratified sample of N training examples |" in group_description("data")

    assert "curriculum-sd apply source decisions --out PATH [flags]" in command_description("apply")
    assert "recipe" not in command_description("apply")
    assert "(#recipe-flags), but for `--record`." in command_description("issues")
