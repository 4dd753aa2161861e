"""The commands against a real API server."""

import json
import os
from functools import partial

import pytest
import yaml
from typer.testing import CliRunner

from gpufence.cli.main import app

from kit import command, pod_states
from kit.reports import ago, gpu, leak, report, verdict


def log_in(plane, path, token, namespace):
    cluster = json.loads(plane.kubeconfig.read_text())["clusters"][0]["cluster"]
    return command.write_kubeconfig(path, cluster, {"token": token}, namespace=namespace)


@pytest.fixture
def config(plane, yard, tmp_path):
    token = json.loads(plane.kubeconfig.read_text())["users"][0]["user"]["token"]
    return log_in(plane, tmp_path / "config", token, yard.namespace)


def invoke(config, *words):
    result = command.invoke(config, *words)
    return result.exit_code, result.output


@pytest.fixture
def run(config):
    return partial(invoke, config)


def publish(yard, status, node="a"):
    kind = {"apiVersion": "gpufence.dev/v1alpha1", "kind": "GPUNode"}
    found = yard.get("gpunodes", node) or yard.create("gpunodes", kind | {"metadata": {"name": node}})
    yard.text("PUT", yard.url("gpunodes", f"{node}/status"), found | {"status": status})


def record(yard, pod, job="other", **fields):
    metadata = {"name": pod, "labels": {"gpufence.dev/job": job}}
    kind = {"apiVersion": "gpufence.dev/v1alpha1", "kind": "GPULeak"}
    yard.create("gpuleaks", kind | {"metadata": metadata, "spec": leak(pod, **fields)})


def test_top_shows_the_owner_beside_the_intruder_and_exits_by_what_it_saw(yard, run):
    yard.add_nodes("a")
    owner = f"{yard.namespace}/owner"
    assert run("top")[0] == 3
    publish(yard, report(verdict(owner), gpus=[gpu(0, owner, owner=owner, utilizationPercent=90), gpu(1)]))
    code, text = run("top")
    assert (code, text.splitlines()[-1]) == (0, "2 GPUs: 1 busy, 1 free.")
    publish(yard, report(verdict(owner), gpus=[gpu(0, owner, "x/thief", owner=owner), gpu(1)]))
    code, text = run("top")
    assert code == 2
    assert text.splitlines()[1].endswith(f"{owner}  x/thief (not its GPU), {owner}")
    code, text = run("-n", yard.namespace, "top", "-o", "json")
    assert [(each["node"], each["index"], each["state"]) for each in json.loads(text)["gpus"]] == [("a", 0, "leaked")]


def test_audit_keeps_to_the_contexts_namespace_and_withdraws_a_silent_agents_word(yard, run):
    yard.add_nodes("a")
    pods = (verdict(f"{yard.namespace}/honest"), verdict("default/greedy", "ImageRequestsAllGPUs"))
    publish(yard, report(*pods))
    assert run("audit")[0] == 0
    code, text = run("-A", "audit")
    assert (code, text.splitlines()[1].split()) == (2, ["default", "greedy", "main", "a", "2", "ImageRequestsAllGPUs"])
    assert "Fix: Ask for a GPU under resources.limits" in text
    assert yaml.safe_load(run("audit", "-n", "default", "-oyaml")[1])["exposed"][0]["pod"] == "greedy"
    assert run("audit", "-n", "mistyped") == (1, "gpufence: there is no namespace mistyped\n")
    publish(yard, report(*pods, age=60))
    code, text = run("audit")
    assert (code, "node a: AgentUnavailable" in text) == (3, True)


def test_leaks_lists_cause_and_fix_and_a_process_name_stays_text(yard, run):
    assert run("leaks") == (0, f"No leak is on record in namespace {yard.namespace}.\n")
    record(yard, "a-late", process={"pid": 1, "name": "\x1b[2J\n[red]"})
    record(yard, "b-early", lastSeen=ago(600), action="Reported", unconfirmed="gone")
    code, text = run("leaks")
    assert (code, text.index("b-early") < text.index("a-late")) == (0, True)
    assert all(each in text for each in ("\ufffd[2J\ufffd[red]", "Reported (unconfirmed)", "Fix: Drop privileged."))
    assert len(json.loads(run("leaks", "-o", "json")[1])["items"]) == 2
    assert "a-late" not in run("leaks", "-n", "default")[1]
    assert "a-late" in run("leaks", "-n", "default", "-A")[1]
    yard.delete("gpuleaks")


def test_explain_tells_a_failure_and_a_wait_and_completion_knows_both_jobs(yard, run, config):
    yard.add_nodes("a")
    yard.submit("crash")
    yard.submit("huge", gpus=64)
    (pod,) = yard.run("crash")
    pod_states.set_state(yard, pod, pod_states.exited(7))
    status = yard.until("crash", phase="Failed")
    record(yard, "ours", "crash", action="Reported")
    record(yard, "theirs")
    code, text = run("explain", "tj/crash")
    assert code == 0
    assert all(each in text for each in (status["message"], pod["metadata"]["name"], "Leak in pod ours")), text
    assert "theirs" not in text
    told = json.loads(run("explain", "crash", "-o", "json")[1])
    assert [each["phase"] for each in told["timeline"]][-1] == "Failed"
    assert told["diagnosis"]["worker"] == 0
    assert all(each in text for each in (*status["diagnosis"]["evidence"], status["diagnosis"]["nextStep"]))
    assert yard.until("huge", reason="NeverFits")["message"] in run("explain", "huge")[1]
    assert run("explain", "absent")[0] == 1
    yard.delete("gpuleaks")

    def complete(line):
        bash = {"_GPUFENCE_COMPLETE": "complete_bash", "COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
        return CliRunner().invoke(app, prog_name="gpufence", env=bash | {"KUBECONFIG": str(config)}).output.split()

    assert complete("gpufence explain h") == ["huge"]
    assert complete("gpufence -n default logs ") == []
    assert complete("gpufence logs -n defa") == ["default"]
    assert complete("gpufence top --context ") == ["test"]
    assert complete(f"gpufence logs --kubeconfig {config.parent}/absent ") == []
    plugin = command.gpufence("logs", "", kubeconfig=config, program="kubectl_complete-gpufence")
    assert plugin.stdout.split() == ["crash", "huge", ":4"]


def test_kubectl_finds_the_plugin_and_its_completion(plane, config):
    path = {"PATH": f"{command.BIN}{os.pathsep}{os.environ['PATH']}"}
    kubectl = partial(command.gpufence, kubeconfig=config, program=plane.kubectl[0], env=path)
    assert "--all-namespaces" in kubectl("gpufence", "-A", "audit", "--help").stdout
    assert kubectl("__complete", "gpufence", "doc").stdout.split() == ["doctor", ":4"]


def findings(run, *words):
    code, text = run("doctor", "-o", "json", *words)
    return code, {each["check"]: each for each in reversed(json.loads(text)["findings"])}


def test_doctor_before_install(yard, run):
    code, found = findings(run, "--before-install", "-n", "not-yet")
    assert (code, found["Device plugin"]["result"]) == (2, "failed")
    yard.add_nodes("a")
    code, found = findings(run, "--before-install", "-n", "not-yet")
    assert (code, found["Kubernetes"]["result"], found["Pod Security"]["result"]) == (0, "ok", "ok")
    assert yard.within("default").list("pods") == []
    code, found = findings(run, "-n", yard.namespace)
    assert (code, found["Installation"]["result"]) == (3, "unseen")
    level = {"pod-security.kubernetes.io/enforce": "baseline"}
    yard.patch("namespaces", yard.namespace, {"metadata": {"labels": level}})
    code, text = run("doctor", "--before-install", "-n", yard.namespace)
    assert code == 2
    (fix,) = (line.partition("Fix: kubectl ")[2] for line in text.splitlines() if "Fix: kubectl label" in line)
    assert yard.kubectl(*fix.split()).returncode == 0
    assert run("doctor", "--before-install", "-n", yard.namespace)[0] == 0


def test_doctor_after_install_finds_the_operator_down_and_the_node_with_no_agent(yard, run):
    yard.add_nodes("a", "b")
    publish(yard, report())
    code, found = findings(run)
    assert (code, found["CRDs"]["result"], found["Operator"]["result"]) == (2, "ok", "failed")
    assert found["Agents"]["message"].startswith("node b: NoAgent")


def test_too_few_rights_are_never_taken_for_good_news(plane, yard, tmp_path):
    yard.add_nodes("a")
    yard.submit("job", gpus=64)
    publish(yard, report())
    assert "did not accept your credentials" in invoke(log_in(plane, tmp_path / "bad", "wrong", "x"), "top")[1]
    token = yard.kubectl("create", "token", "default").stdout.strip()
    run = partial(invoke, log_in(plane, tmp_path / "tenant", token, yard.namespace))
    for words in (["top"], ["audit"], ["leaks"], ["logs", "job"], ["explain", "job"]):
        code, text = run(*words)
        assert (code, "is forbidden" in text) == (1, True)
    assert run("doctor")[0] == 3

    name, account = yard.namespace, f"--serviceaccount={yard.namespace}:default"
    yard.kubectl("create", "clusterrole", name, "--verb=get,list", "--resource=gpunodes,trainingjobs")
    yard.kubectl("create", "clusterrolebinding", name, f"--clusterrole={name}", account)
    for words, kind in ((["top"], "nodes"), (["audit"], "nodes"), (["explain", "job"], "gpuleaks")):
        code, text = run(*words)
        assert (code, f"you may not list {kind}" in text) == (3, True)


@pytest.mark.parametrize("words", ["top --typo", "top -o wide", "explain", "explain ../x", "leaks -n ..", "nonsense"])
def test_a_mistyped_command_is_an_error_and_not_a_finding(plane, words):
    assert invoke(plane.kubeconfig, *words.split())[0] == 1


def test_output_that_cannot_be_written_is_an_error_with_no_traceback(config, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    closed = command.gpufence("leaks", "-o", "json", kubeconfig=config, stdout=writer)
    os.close(writer)
    assert (closed.returncode, closed.stderr) == (1, "")
    with open("/dev/full", "w") as full:
        assert command.gpufence("leaks", "-o", "json", kubeconfig=config, stdout=full).returncode == 1
    assert CliRunner().invoke(app, ["crds", "--output-dir", str(config / "x")]).stderr.startswith("gpufence: ")


def test_the_printed_crds_are_accepted_in_both_formats(yard):
    for form in ("yaml", "json"):
        text = CliRunner().invoke(app, ["crds", "-o", form]).stdout
        applied = yard.kubectl("apply", "--server-side", "--force-conflicts", "--dry-run=server", "-f", "-", stdin=text)
        assert (applied.returncode, len(applied.stdout.splitlines())) == (0, 3), applied.stderr
