"""Checks on the command line that hold for every command, so that no option is dropped in silence."""

import logging
from collections import Counter
from typing import Any

import typer
from typer.core import TyperGroup, TyperOption

log = logging.getLogger(__name__)


def checked_arguments(command: Any, name: str, arguments: list[str], parent: Any) -> list[str]:
    """`arguments`, with a group's options moved behind its subcommand, which takes or refuses them.

    Raises a usage error if an option that holds one value is given twice: the parser would keep the last.
    """
    # Other mistakes are left to the real parse, which explains them.
    context = typer.Context(command, parent, name, resilient_parsing=True)
    values, rest, given = command.make_parser(context).parse_args(list(arguments))
    if isinstance(command, TyperGroup) and rest and (subcommand := command.get_command(context, rest[0])):
        own = arguments[: len(arguments) - len(rest)]
        return [rest[0], *checked_arguments(subcommand, rest[0], own + rest[1:], context)]
    for option, times in Counter(one for one in given if isinstance(one, TyperOption)).items():
        spelling = " / ".join([*option.opts, *option.secondary_opts])
        is_switch = option.is_flag and not option.secondary_opts
        if times > 1 and not (option.multiple or option.count or is_switch):
            context.fail(f"{spelling} is given more than once, and takes one value. Keep one.")
        if values.get(option.name) == "":  # most often a variable that is not set
            log.warning("%s was given an empty value.", spelling)
    return arguments
