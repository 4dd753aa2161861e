"""Make the operator and the commands that a person waits for start quickly. Importing libraries takes much time.

These settings hold for the whole process, so they are no part of `gpufence.sdk`.
"""

import atexit
import gc
import importlib
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from typer.core import TyperCommand

from gpufence import garbage


class ClusterCommand(TyperCommand):
    """A command that asks the cluster something and ends."""

    def invoke(self, ctx: Any) -> Any:
        atexit.register(gc.freeze)  # A process that exits needs no collection.
        load_libraries_lightly()
        return super().invoke(ctx)


class PlainCommand(TyperCommand):
    """Any other command. It may run for months, so it collects garbage as usual."""

    def invoke(self, ctx: Any) -> Any:
        garbage.collect_as_usual()
        return super().invoke(ctx)


def load_libraries_lightly() -> None:
    """Load aiohttp and pydantic without their needless work. Call it before anything imports them, as kopf does."""
    load_aiohttp_without_authorities()
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # Or it reads every installed package's metadata.
    build_models_when_used()


def import_kopf_without_client() -> None:
    """kopf imports the large `kubernetes` package if it can, for features that the operator does not use."""
    if "kubernetes" in sys.modules:
        return
    sys.modules["kubernetes"] = None  # type: ignore[assignment]  # This makes its import fail.
    try:
        importlib.import_module("kopf")
    finally:
        del sys.modules["kubernetes"]


def load_aiohttp_without_authorities() -> None:
    """aiohttp parses all of the system's certificate authorities when it is imported, twice, for its default contexts.

    Every connection to the cluster brings a TLS context of its own, so those two may as well trust no one.
    """
    with variable_set("SSL_CERT_FILE", os.devnull):
        importlib.import_module("aiohttp")


def build_models_when_used() -> None:
    """Spare pydantic the models that a command never uses, and its search of the source for the fields' docstrings.

    Only a CRD's descriptions need those. A process that has loaded the models before may want them, and is left alone.
    """
    if "gpufence.api.base" in sys.modules:
        return
    from gpufence.api.base import Model

    Model.model_config["defer_build"] = True
    Model.model_config["use_attribute_docstrings"] = False


@contextmanager
def variable_set(name: str, value: str) -> Iterator[None]:
    before = os.environ.get(name)
    os.environ[name] = value
    try:
        yield
    finally:
        if before is None:
            del os.environ[name]
        else:
            os.environ[name] = before
