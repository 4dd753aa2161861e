"""The commands. Each imports what it needs when it runs, so that the agent does not pay for the operator."""

import asyncio
import logging
import socket
import sys
from collections.abc import Coroutine
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer

from gpufence.verify.text import printable

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)

POLL_MS = 45
POD_RESOURCES = "/var/lib/kubelet/pod-resources/kubelet.sock"
Node = Annotated[str, typer.Option(envvar="NODE_NAME", help="This node's name. [default: the host name]")]
Namespace = Annotated[str, typer.Option(envvar="GPUFENCE_NAMESPACE", help="The namespace that the chart is in.")]
ConfigMap = Annotated[str, typer.Option(envvar="GPUFENCE_CONFIG_MAP", help="The chart's ConfigMap.")]
Socket = Annotated[str, typer.Option(help="The kubelet's pod-resources socket.")]
Poll = Annotated[int, typer.Option(min=5, max=1000, help="Milliseconds between samples of each GPU.")]
Port = Annotated[int, typer.Option(min=1, max=65535, help="The port of /healthz and /readyz.")]


def fail(message: str) -> NoReturn:
    print(f"gpufence: {printable(message)}", file=sys.stderr)
    raise typer.Exit(1)


def serve(work: Coroutine[Any, Any, None]) -> None:
    from gpufence.cluster.login import NoClusterError

    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    logging.getLogger("kopf").setLevel(logging.WARNING)
    try:
        asyncio.run(work)
    except NoClusterError as error:
        fail(str(error))


def show_version(wanted: bool) -> None:
    if wanted:
        print(version("gpufence"))
        raise typer.Exit


@app.callback()
def gpufence(
    _version: Annotated[bool, typer.Option("--version", callback=show_version, help="Print the version.")] = False,
) -> None:
    """Run training jobs on Kubernetes and keep every pod on the GPUs it was given."""


@app.command()
def watch(
    once: Annotated[
        bool, typer.Option("--once", help="Print one view. Exit with 2 if a pod leaks, 3 if blind.")
    ] = False,
    node: Node = "",
    namespace: Namespace = "gpufence-system",
    config_map: ConfigMap = "gpufence",
    pod_resources: Socket = POD_RESOURCES,
) -> None:
    """Show this machine's GPUs, their processes and their pods. Kills nothing, writes nothing, needs no cluster."""
    from gpufence.agent.main import Settings
    from gpufence.cli import watch as view

    logging.disable(logging.CRITICAL)
    settings = Settings(node or socket.gethostname(), namespace, config_map, pod_resources, POLL_MS / 1000)
    raise typer.Exit(asyncio.run(view.run(settings, once)))


@app.command()
def convert(
    file: Annotated[typer.FileBinaryRead, typer.Argument(help="A YAML or JSON file, or - for standard input.")],
) -> None:
    """Turn a PyTorchJob, a worker-only TFJob, an MPIJob or a Job into a TrainingJob.

    The result goes to standard output, and what could not be carried over to standard error.
    """
    from gpufence.cli.convert import ConversionError, convert_file

    try:
        text, notes = convert_file(file.read())
    except ConversionError as error:
        fail(f"{getattr(file, 'name', 'input')}: {error}")
    sys.stdout.buffer.write(text.encode())
    for note in notes:
        print(printable(note), file=sys.stderr)


@app.command()
def crds(
    output_dir: Annotated[Path | None, typer.Option(file_okay=False, help="Write one file for each here.")] = None,
) -> None:
    """Print the CustomResourceDefinitions."""
    from gpufence.api.crds import files

    if output_dir is None:
        print("---\n".join(files().values()), end="")
        return
    output_dir.mkdir(parents=True, exist_ok=True)
    for name, text in files().items():
        (output_dir / name).write_text(text)


@app.command()
def agent(
    node: Node = "",
    namespace: Namespace = "gpufence-system",
    config_map: ConfigMap = "gpufence",
    pod_resources: Socket = POD_RESOURCES,
    poll_ms: Poll = POLL_MS,
    port: Port = 8080,
) -> None:
    """Run the node agent. The chart does this."""
    from gpufence.agent.main import Settings, run
    from gpufence.agent.sampler import DevicesRevokedError

    settings = Settings(node or socket.gethostname(), namespace, config_map, pod_resources, poll_ms / 1000)
    try:
        serve(run(settings, port))
    except* DevicesRevokedError:
        fail('NVML answers "Unknown Error" for every GPU; exiting so that the container gets its devices anew')


@app.command()
def operator(
    settings: Annotated[str, typer.Option(envvar="GPUFENCE_SETTINGS", help="The chart's values, as JSON.")],
    host: Annotated[str | None, typer.Option(help="The address of /healthz and /readyz. [default: all]")] = None,
    port: Port = 8080,
) -> None:
    """Run the operator. The chart does this."""
    from pydantic import ValidationError

    from gpufence.controller.main import run
    from gpufence.controller.settings import Settings

    try:
        values = Settings.model_validate_json(settings)
    except ValidationError as error:
        fail("; ".join(f"--settings {'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()))
    serve(run(values, host, port))


@app.command()
def dashboard(
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port on 127.0.0.1; 0 picks a free one.")] = 8377,
    namespace: Annotated[str | None, typer.Option("--namespace", "-n", help="[default: all]")] = None,
    context: Annotated[str | None, typer.Option(help="The kubeconfig context.")] = None,
    kubeconfig: Annotated[str | None, typer.Option(help="The kubeconfig file.")] = None,
) -> None:
    """Serve a live, read-only page of the GPUs, jobs and leaks to this machine's browser."""
    from gpufence.cli.dashboard import serve_dashboard
    from gpufence.cluster.login import Target

    serve_dashboard(Target(kubeconfig, context), namespace, port)
