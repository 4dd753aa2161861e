"""Run the installed commands as a user does."""

import json
import logging
import subprocess
import sys
from pathlib import Path

from typer.testing import CliRunner

from gpufence.cli.main import app

from kit.control_plane import DIRECT

BIN = Path(sys.executable).parent


def start(*words, kubeconfig, program="gpufence", env=None, **options):
    env = DIRECT | {"KUBECONFIG": str(kubeconfig)} | (env or {})
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([BIN / program, *map(str, words)], env=env, **streams | options)


def finish(process, timeout=60):
    try:
        out, err = process.communicate(timeout=timeout)
    finally:
        process.kill()
    assert "Traceback" not in str(err), err
    assert "Exception ignored" not in str(err), err
    return subprocess.CompletedProcess(process.args, process.returncode, out, err)


def gpufence(*words, **options):
    return finish(start(*words, **options))


def invoke(kubeconfig, *words):
    """In this process, which saves each command its imports."""
    try:
        return CliRunner().invoke(app, ["--kubeconfig", str(kubeconfig), *words], catch_exceptions=False)
    finally:
        logging.disable(logging.NOTSET)


def write_kubeconfig(path, cluster, user, name="test", current=True, **context):
    config = {
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": user}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name} | context}],
    }
    path.write_text(json.dumps(config | ({"current-context": name} if current else {})))
    return path
