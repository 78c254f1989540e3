"""Each command's usage and flags, taken from its parser."""

import argparse
from collections.abc import Iterable
from typing import Any

from curriculum_sd.cli import parser

SHARED_GROUPS = ["data", "recipe"]


def subcommands() -> Any:
    """The part of the parser that holds the commands. argparse has no public way to it."""
    return next(action for action in parser()._actions if isinstance(action, argparse._SubParsersAction))


def command_summary(name: str) -> str:
    """What `curriculum-sd --help` says of a command, as a sentence."""
    summary = next(choice.help for choice in subcommands()._choices_actions if choice.dest == name)
    return f"{summary.capitalize()}."


def spelling(action: argparse.Action) -> str:
    """An argument as it is typed, such as `--seeds N`."""
    return argparse.HelpFormatter("")._format_action_invocation(action)


def flag_table(actions: Iterable[argparse.Action]) -> str:
    """A row for each argument, as Markdown."""
    rows = ["| argument | meaning |", "|---|-----|"]
    for action in actions:
        meaning = str(action.help).replace("<", r"\<")
        rows.append(f"| `{spelling(action)}` | {meaning} |")
    return "\n".join(rows)


def shared_flags(command: argparse.ArgumentParser) -> dict[str, list[argparse.Action]]:
    """The command's flags in each shared group."""
    return {str(group.title): group._group_actions for group in command._action_groups if group.title in SHARED_GROUPS}


def group_description(title: str) -> str:
    """The table of one shared group. `study` has every flag of both."""
    return flag_table(shared_flags(subcommands().choices["study"])[title])


def command_description(name: str) -> str:
    """A command's usage, its own arguments, and the shared flags that it takes, as Markdown."""
    command = subcommands().choices[name]
    shared = shared_flags(command)
    in_groups = [action for actions in shared.values() for action in actions]
    own = [action for action in command._actions if action not in in_groups and action.dest != "help"]
    needed = [action for action in own if action.required or not action.option_strings]
    usage = " ".join(spelling(action) if action.required else f"[{spelling(action)}]" for action in needed)
    blocks = [f"```sh\ncurriculum-sd {name} {usage} [flags]\n```", command_summary(name), flag_table(own)]

    for title, all_actions in shared_flags(subcommands().choices["study"]).items():
        taken = {action.dest for action in shared[title]}
        lacking = [f"`{action.option_strings[0]}`" for action in all_actions if action.dest not in taken]
        if taken:
            exceptions = f", but for {', '.join(lacking)}" if lacking else ""
            blocks.append(f"It takes [the flags of the {title}](#{title}-flags){exceptions}.")
    return "\n\n".join(blocks)
