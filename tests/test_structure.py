"""The layers, the sidebar, and the descriptions of the public parameters."""

import ast
import inspect
import re
from graphlib import TopologicalSorter
from pathlib import Path

import pytest
from helpers import exported

from site_builder.reference import parameters_of, public_members, read_docstring

ROOT = Path(__file__).parent.parent
PACKAGE = ROOT / "curriculum_sd"
LAYERS = (
    "base data migrations loading models curriculum training scoring integrations auditing analysis study cli".split()
)
LEVEL = {name: level for level, name in enumerate([*LAYERS, "__init__"])}
MODULES = sorted(path.relative_to(PACKAGE).as_posix() for path in PACKAGE.rglob("*.py") if path.name != "_modidx.py")
each_module = pytest.mark.parametrize("module", MODULES)


def source(module):
    return (PACKAGE / module).read_text(encoding="utf-8")


def nodes(module, kinds):
    return [node for node in ast.walk(ast.parse(source(module))) if isinstance(node, kinds)]


def imports(module):
    for node in nodes(module, ast.Import):
        yield from (alias.name for alias in node.names)
    for node in nodes(module, ast.ImportFrom):
        assert not node.level, f"{module} has a relative import"
        yield from (f"{node.module}.{alias.name}" for alias in node.names)


@each_module
def test_imports_point_only_down_the_layers(module):
    own = LEVEL[module.partition("/")[0].removesuffix(".py")]
    for name in imports(module):
        package, layer = [*name.split("."), ""][:2]
        assert package != "fastai" or module == "training/engine.py"
        if package == "curriculum_sd" and layer not in ("", "__version__"):
            assert LEVEL[layer] <= own, f"{module} imports {name}"


def test_no_modules_import_each_other_in_a_circle():
    names = {f"curriculum_sd.{module.removesuffix('.py').replace('/', '.')}": module for module in MODULES}
    needs = {
        name: {
            used for imported in imports(module) for used in (imported, imported.rpartition(".")[0]) if used in names
        }
        for name, module in names.items()
    }
    needs = {name: used - {name} for name, used in needs.items()}
    assert len(list(TopologicalSorter(needs).static_order())) == len(MODULES)


def documented():
    """Each function, class and member that the reference shows, by its module and name."""
    subjects = {f"{value.__module__}.{value.__name__}": value for value in exported().values() if callable(value)}
    for name, subject in list(subjects.items()):
        if isinstance(subject, type):
            subjects |= {f"{name}.{member}": value for member, value in public_members(subject).items()}
    return subjects


def undescribed(subject):
    """The parameters with no description, and the descriptions with no parameter."""
    return {parameter.name for parameter in parameters_of(subject)} ^ set(read_docstring(subject).parameters)


@pytest.mark.parametrize(("name", "subject"), documented().items(), ids=documented())
def test_every_public_parameter_is_described(name, subject):
    assert read_docstring(subject).summary
    is_function = inspect.isfunction(subject) and "." not in subject.__qualname__
    assert read_docstring(subject).returns or not is_function
    assert undescribed(subject) == set()


def test_a_parameter_with_no_description_is_noticed():
    def area(width, height):
        """The area.

        Args:
            width: One side.
            depth: No longer there.
        """

    assert undescribed(area) == {"height", "depth"}


def test_every_notebook_is_in_the_sidebar():
    listed = set(re.findall(r"[\w/*]+\.ipynb", (ROOT / "_quarto.yml").read_text()))
    for pattern in [name for name in listed if "*" in name]:
        listed.remove(pattern)
        listed |= {path.relative_to(ROOT / "nbs").as_posix() for path in (ROOT / "nbs").glob(pattern)}
    found = {path.relative_to(ROOT / "nbs").as_posix() for path in (ROOT / "nbs").rglob("*.ipynb")}
    assert {name for name in found if ".ipynb_checkpoints" not in name} == listed
