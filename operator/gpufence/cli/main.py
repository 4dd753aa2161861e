"""The top level of the command line: its help and `--version`."""

from typing import Annotated

import typer

from gpufence.cli.group import KubectlGroup

app = typer.Typer(cls=KubectlGroup, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


def show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("gpufence"))
        raise typer.Exit


@app.callback()
def gpufence(
    _version: Annotated[bool, typer.Option("--version", callback=show_version, help="Print the version.")] = False,
) -> None:
    """Run training jobs on Kubernetes and keep every pod on the GPUs it was given.

    -n, -A, -o, --context and --kubeconfig work as in kubectl, before or after the command.

    Exit codes: 0 all is well, 1 an error, 2 something was found or a job failed, 3 something could not be seen.
    """
