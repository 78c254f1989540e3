"""The reference's entries, from the docstrings that `help()` shows.

A public function or class explains each parameter under `Args:`, and may end with `Returns:`. An entry turns that into
a table, and adds the public methods of a class. A member whose docstring starts with `Internal.` is left out.
"""

import inspect
import re
from functools import cached_property
from pkgutil import resolve_name
from typing import Any, NamedTuple


class Docstring(NamedTuple):
    """The parts of a docstring."""

    summary: str
    parameters: dict[str, str]
    returns: str


def read_docstring(subject: Any) -> Docstring:
    """The summary, each parameter's meaning, and the description of the result."""
    text, _, returns = (inspect.getdoc(subject) or "").partition("\nReturns:\n")
    summary, _, arguments = text.partition("\nArgs:\n")
    entries = re.findall(r"^    \*{0,2}(\w+): (.*(?:\n        .*)*)", arguments, re.MULTILINE)
    parameters = {name: " ".join(meaning.split()) for name, meaning in entries}
    return Docstring(summary.strip(), parameters, " ".join(returns.split()))


def parameters_of(subject: Any) -> list[inspect.Parameter]:
    """The parameters that a caller gives. A property, an error and a warning have none of their own."""
    is_error = isinstance(subject, type) and issubclass(subject, BaseException)
    if is_error or not callable(subject):
        return []
    return [parameter for parameter in inspect.signature(subject).parameters.values() if parameter.name != "self"]


def public_members(kind: type) -> dict[str, Any]:
    """The methods and properties that a class itself defines for its users."""
    members = {}
    for name, defined in vars(kind).items():
        is_code = inspect.isroutine(defined) or isinstance(defined, property | cached_property)
        if is_code and not name.startswith("_"):
            member = getattr(kind, name)
            if not read_docstring(member).summary.startswith("Internal."):
                members[name] = member
    return members


def subject_of(name: str) -> Any:
    """The function or the class that a public name stands for."""
    return resolve_name(re.sub(r"^csd\.", "curriculum_sd.", name))


def short_name(name: str) -> str:
    """The name without its modules."""
    return name.rpartition(".")[2]


def anchor_of(name: str) -> str:
    """The id of the heading of a short name, or of a member such as `Data.apply`."""
    return name.replace(".", "-")


def first_sentence(subject: Any) -> str:
    """The start of its docstring."""
    summary = " ".join(read_docstring(subject).summary.split())
    return re.split(r"(?<!et al\.)(?<=\.) ", summary)[0]


def signature_text(name: str, subject: Any) -> str:
    """How to call it, with short type names, and a line for each parameter if there are many."""
    parameters = parameters_of(subject)
    parts = [str(parameter) for parameter in parameters]
    keywords = [at for at, parameter in enumerate(parameters) if parameter.kind == parameter.KEYWORD_ONLY]
    if keywords:
        parts.insert(keywords[0], "*")
    modules = r"""(?<![\w.'"])(?:[A-Za-z_]\w*\.)+(?=[A-Za-z_])"""  # not within a default in quotes
    parts = [re.sub(r"<class '([\w.]+)'>", r"\1", part).replace("<factory>", "{}") for part in parts]
    parts = [re.sub(modules, "", part) for part in parts]
    call = f"{name}({', '.join(parts)})"
    return call if len(call) <= 90 else f"{name}(\n" + "".join(f"    {part},\n" for part in parts) + ")"


def description(name: str, subject: Any) -> str:
    """One name's signature, summary, table of parameters and result, as Markdown."""
    docstring = read_docstring(subject)
    blocks = [f"```python\n{signature_text(name, subject)}\n```"] if callable(subject) else []
    blocks.append(docstring.summary)
    if docstring.parameters:
        rows = [f"| `{parameter}` | {meaning} |" for parameter, meaning in docstring.parameters.items()]
        blocks.append("\n".join(["| parameter | meaning |", "|--|-------|", *rows]))
    if docstring.returns:
        blocks.append(f"**Returns:** {docstring.returns}")
    return "\n\n".join(blocks)


def members_of(name: str) -> dict[str, Any]:
    """The public members of a class, under names such as `Data.apply`. A function has none."""
    subject = subject_of(name)
    members = public_members(subject) if isinstance(subject, type) else {}
    return {f"{short_name(name)}.{member}": value for member, value in members.items()}
