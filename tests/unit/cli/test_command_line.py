"""How the command line is read, and what it costs to start."""

import subprocess
import sys

import pytest

from gpufence.cli.group import command_first
from gpufence.cli.logging_setup import LogFormat
from gpufence.cli.outcome import CommandError
from gpufence.cli.serving import serve
from gpufence.kube.lease import LeaseLostError

from kit import command
from kit.tls import self_signed, serving


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("-n top --context=c -A -ojson leaks -n b", "leaks -n top --context=c -A -ojson -n b"),
        ("--version", "--version"),
        ("watch --namespace x", "watch --namespace x"),
    ],
)
def test_kubectls_flags_may_come_before_the_command(typed, meant):
    assert command_first(typed.split()) == meant.split()


def test_the_entry_point_that_the_agent_shares_imports_nothing_heavy():
    script = "import sys, gpufence.cli.main, gpufence.kube.auth.login; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "typer" in loaded
    assert {"aiohttp", "kopf", "kubernetes", "pydantic", "rich", "yaml"} & set(loaded) == set()


def test_the_agent_loads_no_other_command_and_nothing_of_the_python_client():
    script = """
import sys, gpufence.agent.main, gpufence.cli.main
gpufence.cli.main.app(["agent", "--help"], standalone_mode=False)
print(*sys.modules)
"""
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    for_people = ("gpufence.cli.declarations.", "gpufence.cli.commands", "gpufence.sdk", "pathspec")
    assert [name for name in loaded if name.startswith(for_people)] == ["gpufence.cli.declarations.agent"]


def test_a_command_that_may_run_for_months_collects_garbage_as_usual(tmp_path):
    script = """
import atexit, gc
from gpufence.cli.entry import main
usual = gc.get_threshold()
atexit.register(lambda: print(gc.get_threshold() == usual))
main()
"""

    def ends_with_usual_collection(*words):
        ran = subprocess.run([sys.executable, "-c", script, *words], capture_output=True, text=True)
        return ran.stdout.split()[-1] == "True"

    missing = ("--kubeconfig", str(tmp_path / "none"))
    assert ends_with_usual_collection("dashboard", *missing)
    assert not ends_with_usual_collection("top", *missing)


def test_a_foreseen_ending_is_one_line_however_deep_in_task_groups(monkeypatch):
    async def fail(*errors):
        raise ExceptionGroup("outer", [ExceptionGroup("inner", errors)])

    monkeypatch.setattr("gpufence.cli.serving.set_up_logging", lambda _format: None)
    with pytest.raises(CommandError, match=r"^another has taken over$"):
        serve(fail(LeaseLostError("another has taken over")), LogFormat.TEXT, fatal=LeaseLostError)
    with pytest.raises(ExceptionGroup):
        serve(fail(LeaseLostError(), KeyError("a bug")), LogFormat.TEXT, fatal=LeaseLostError)


def test_a_quick_start_leaves_the_systems_authorities_to_a_kubeconfig_that_names_none(tmp_path):
    certificate, key = self_signed(tmp_path, "cluster")

    def refuse(request):
        request.send_error(401)

    with serving(refuse, (certificate, key)) as port:
        cluster = {"server": f"https://127.0.0.1:{port}", "tls-server-name": "cluster"}
        kubeconfig = command.write_kubeconfig(tmp_path / "config", cluster, {"token": "old"})
        trusting = command.gpufence("logs", "job", kubeconfig=kubeconfig, env={"SSL_CERT_FILE": str(certificate)})
        doubting = command.gpufence("logs", "job", kubeconfig=kubeconfig)
    assert "did not accept your credentials" in trusting.stderr
    assert "cannot trust" in doubting.stderr
