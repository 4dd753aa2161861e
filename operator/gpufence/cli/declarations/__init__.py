"""Each command's flags and help, in a file of its own. What a command does is in `cli/commands`.

The command NAME is the function NAME in the file NAME.py, and a line in `DECLARATIONS`. `gpufence --help` loads all of
these files, so each imports what its command needs only when that runs.
"""

import importlib
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import typer
from typer.core import TyperCommand

from gpufence.cli.quick_start import ClusterCommand, PlainCommand


class Declaration(NamedTuple):
    kind: type[TyperCommand] = PlainCommand
    flags_come_first: bool = False  # What follows the first argument is an argument, also if it looks like a flag.


# In the order of `gpufence --help`.
DECLARATIONS = {
    "run": Declaration(ClusterCommand, flags_come_first=True),
    "logs": Declaration(ClusterCommand),
    "explain": Declaration(ClusterCommand),
    "suspend": Declaration(ClusterCommand),
    "resume": Declaration(ClusterCommand),
    "cancel": Declaration(ClusterCommand),
    "retry": Declaration(ClusterCommand),
    "top": Declaration(ClusterCommand),
    "leaks": Declaration(ClusterCommand),
    "audit": Declaration(ClusterCommand),
    "doctor": Declaration(ClusterCommand),
    "usage": Declaration(),  # Not a ClusterCommand, since Prometheus needs the system's certificate authorities.
    "dashboard": Declaration(),
    "watch": Declaration(),
    "convert": Declaration(),
    "crds": Declaration(),
    "agent": Declaration(),
    "operator": Declaration(),
}


class Commands(Mapping[str, Any]):
    """The commands by name. Each is loaded when it is asked for, so the agent spends no memory on the others."""

    def __getitem__(self, name: str) -> Any:
        declaration = DECLARATIONS[name]
        function = getattr(importlib.import_module(f"{__name__}.{name}"), name)
        settings = {"allow_interspersed_args": not declaration.flags_come_first}
        holder = typer.Typer(add_completion=False, rich_markup_mode=None)
        holder.command(cls=declaration.kind, context_settings=settings)(function)
        return typer.main.get_command(holder)

    def __iter__(self) -> Iterator[str]:
        return iter(DECLARATIONS)

    def __len__(self) -> int:
        return len(DECLARATIONS)
