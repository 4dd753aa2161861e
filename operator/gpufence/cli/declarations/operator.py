"""The flags of `gpufence operator`."""

import os
import socket
from typing import Annotated

import typer

from gpufence import garbage
from gpufence.cli.logging_setup import LogFormat
from gpufence.cli.outcome import CommandError
from gpufence.cli.quick_start import import_kopf_without_client, load_libraries_lightly
from gpufence.cli.server_options import InstalledIn, LogFormatOption, Port


def operator(
    settings: Annotated[str, typer.Option(envvar="GPUFENCE_SETTINGS", help="The chart's values, as JSON.")] = "",
    image: Annotated[
        str, typer.Option(help="The sidecar's image. [default: that of --settings, else gpufence:VERSION]")
    ] = "",
    namespace: InstalledIn = "gpufence-system",
    identity: Annotated[
        str, typer.Option(envvar="POD_UID", help="This replica's name in the Lease. [default: a random one]")
    ] = "",
    host: Annotated[str | None, typer.Option(help="The address of /healthz and /readyz. [default: all]")] = None,
    port: Port = 8080,
    log_format: LogFormatOption = LogFormat.TEXT,
) -> None:
    """Run the operator. The chart does this; elsewhere it uses $KUBECONFIG."""
    garbage.collect_rarely()
    load_libraries_lightly()
    import_kopf_without_client()

    from importlib.metadata import version

    from pydantic import ValidationError

    from gpufence.cli.serving import serve
    from gpufence.controller.main import Seat, run
    from gpufence.controller.settings import Settings
    from gpufence.kube.lease import LeaseLostError

    try:
        if settings:
            values = Settings.model_validate_json(settings)
        else:
            values = Settings.alone(f"gpufence:{version('gpufence')}")
    except ValidationError as error:
        faults = []
        for fault in error.errors():
            field = ".".join(str(part) for part in fault["loc"])
            faults.append(f"--settings {field}: {fault['msg']}")
        raise CommandError("; ".join(faults)) from None
    if image:
        values.sidecar.image = image

    def describe(lost: BaseException) -> str:
        return f"{lost}; exiting, to come back as a standby"

    identity = identity or os.urandom(4).hex()
    seat = Seat(namespace, f"{socket.gethostname()}_{identity}", host, port)
    serve(run(values, seat), log_format, fatal=LeaseLostError, describe=describe)
