"""Files as people write them give the same result as a clean one, or a message that names the cause."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from kit.control_plane import DIRECT
from sandbox import programs
from sandbox.shell import REPO

NOTE = "Größe 训练 🚀"
JOB = f"""\
apiVersion: gpufence.dev/v1alpha1
kind: TrainingJob
metadata: {{name: job}}
spec:
  workers: 2
  framework: PyTorch
  gpus: {{perWorker: 2}}
  template:
    spec:
      containers:
        - name: trainer
          image: bert
          resources: {{requests: {{cpu: "1"}}, limits: {{cpu: "1"}}}}
          args:
            - |
              echo {NOTE}
              train
"""
PYTORCH_JOB = f"""\
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata: {{name: job}}
spec:
  pytorchReplicaSpecs:
    Worker:
      replicas: 2
      restartPolicy: Never
      template:
        spec:
          containers:
            - name: trainer
              image: bert
              resources: {{requests: {{cpu: "1"}}, limits: {{cpu: "1", nvidia.com/gpu: 2}}}}
              args:
                - |
                  echo {NOTE}
                  train
"""
VALUES = f"""\
enforcement: {{dryRun: true, otherPods: Ignore}}
leakRetentionHours: 24
operator:
  nodeSelector: {{pool: gpu}}
  tolerations: [{{key: note, value: {NOTE}}}]
agent:
  nodeSelector: {{pool: gpu}}
"""
COMPANION = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: code}\n"
SAVED = {
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "markers": lambda text: f"# {NOTE}\n---\n{text}...\n".encode(),
    "JSON": lambda text: json.dumps(yaml.safe_load(text), indent="\t", ensure_ascii=False).encode(),
}
MANIFESTS = SAVED | {
    "documents": lambda text: f"---\n{COMPANION}---\n# nothing\n---\n{text}---\n".encode(),
    "List": lambda text: yaml.safe_dump({"apiVersion": "v1", "kind": "List", "items": [yaml.safe_load(text)]}).encode(),
    "anchors": lambda text: (
        text.replace("requests: {", "requests: &r {").replace('limits: {cpu: "1"', "limits: {<<: *r").encode()
    ),
}


def feed(data, *command):
    done = subprocess.run([str(word) for word in command], input=data, capture_output=True, env=DIRECT, check=False)
    return done.returncode, (done.stderr if done.returncode else done.stdout).decode(errors="replace")


def apply(yard, data, *options):
    return feed(data, *yard.command, "-n", yard.namespace, "apply", "-o", "json", "-f", "-", *options)


def stored(yard, data):
    code, output = apply(yard, data, "--dry-run=server")
    assert code == 0, output
    answer = json.loads(output)
    (job,) = (each for each in answer.get("items", [answer]) if each["kind"] == "TrainingJob")
    return job["spec"]


def convert(data):
    code, output = feed(data, Path(sys.executable).with_name("gpufence"), "convert", "-")
    assert code == 0, output
    return output.encode()


def render(plane, tmp_path, data, release="gpufence", namespace="gpufence-system"):
    (tmp_path / "values.yaml").write_bytes(data)
    options = ("-n", namespace, "--kube-version", programs.KUBERNETES, "--set", "crds.install=false")
    chart = (release, REPO / "charts/gpufence", "-f", tmp_path / "values.yaml")
    return feed(b"", plane.clients / "helm", "template", *chart, *options)


@pytest.fixture(scope="module")
def clean(plane):
    spec = stored(plane.kube.within("default"), JOB.encode())
    assert spec["template"]["spec"]["containers"][0]["args"] == [f"echo {NOTE}\ntrain\n"]
    return spec


@pytest.fixture
def space(plane):
    """Dry runs leave nothing to clear away."""
    return plane.kube.within("default")


@pytest.mark.parametrize("form", MANIFESTS)
def test_apply_and_convert_store_the_same_job_however_the_file_was_saved(space, clean, form):
    assert stored(space, MANIFESTS[form](JOB)) == clean
    assert stored(space, convert(MANIFESTS[form](PYTORCH_JOB))) == clean


def test_convert_takes_quoted_numbers_and_any_letter_case(space, clean):
    typed = PYTORCH_JOB.replace(": 2", ': "2"').replace("Never", "never").replace("Worker", "worker")
    assert stored(space, convert(f'{typed}  runPolicy: {{backoffLimit: "0", suspend: "false"}}\n'.encode())) == clean


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("workers: 2", 'workers: "2"', ["spec.workers", "integer"]),
        ("perWorker: 2", 'perWorker: "2"', ["spec.gpus.perWorker", "integer"]),
        ("PyTorch", "pytorch", ["spec.framework", '"PyTorch"']),
        ("perWorker: 2", "ids: uuid", ["spec.gpus.ids", '"UUID"']),
        ("perWorker: 2", "memoryLimit: 20gb", ["spec.gpus.memoryLimit"]),
        ("name: job", "name: größe", ["metadata.name", "lower case alphanumeric"]),
        ("name: job", f"name: {'x' * 64}", ["metadata.name", "63"]),
        ("image: bert", "image: bert\n          env: [{name: EPOCHS, value: 3}]", ["env[0].value", "string"]),
    ],
)
def test_apply_names_the_field_that_it_cannot_take(space, old, new, words):
    code, message = apply(space, JOB.replace(old, new).encode(), "--dry-run=server")
    assert code
    assert [word for word in words if word not in message] == [], message


@pytest.mark.parametrize("name", ["x" * 63, "7." + "b" * 61], ids=["letters", "no DNS label"])
def test_the_longest_names_and_any_text_reach_running_pods(yard, name):
    yard.add_nodes("a")
    code, output = apply(yard, convert(PYTORCH_JOB.replace("name: job", f"name: {name}").encode()))
    assert code == 0, output
    assert [pod["spec"]["containers"][0]["args"] for pod in yard.run(name)] == [[f"echo {NOTE}\ntrain\n"]] * 2


def test_an_enum_in_the_pod_template_in_another_letter_case_is_named(yard):
    assert apply(yard, JOB.replace("image: bert", "image: bert\n          imagePullPolicy: always").encode())[0] == 0
    message = yard.until("job", phase="Failed", reason="InvalidSpec")["message"]
    assert "imagePullPolicy" in message
    assert '"Always"' in message


def test_helm_renders_the_same_however_the_values_were_saved(plane, tmp_path):
    code, expected = render(plane, tmp_path, VALUES.encode())
    assert (code, expected != render(plane, tmp_path, b"")[1]) == (0, True)
    files = {form: save(VALUES) for form, save in SAVED.items()} | {
        "anchors": VALUES.replace("{pool: gpu}", "&pool {pool: gpu}", 1).replace(": {pool: gpu}", ": *pool").encode(),
        "documents": VALUES.replace("operator:", "---\noperator:").encode(),
    }
    results = {form: render(plane, tmp_path, data) for form, data in files.items()}
    code, output = results.pop("UTF-16")
    assert "UTF-16" in output if code else output == expected
    assert {form: output[:300] for form, (_, output) in results.items() if output != expected} == {}


@pytest.mark.parametrize(
    ("old", "new", "field"),
    [
        ("24", '"24"', "leakRetentionHours"),
        ("true", '"true"', "dryRun"),
        ("Ignore", "ignore", "otherPods"),
        ("dryRun", "dryrun", "dryrun"),
    ],
)
def test_helm_reads_a_value_as_meant_or_names_it(plane, tmp_path, old, new, field):
    code, output = render(plane, tmp_path, VALUES.replace(old, new).encode())
    assert field in output if code else output == render(plane, tmp_path, VALUES.encode())[1]


@pytest.mark.parametrize("tag", ["1.10", "20260105", "1234e56"])
def test_helm_never_changes_an_image_tag_that_looks_like_a_number(plane, tmp_path, tag):
    code, output = render(plane, tmp_path, f"image: {{tag: {tag}}}".encode())
    assert "tag" in output if code else f"gpufence:{tag}" in output


def test_the_longest_release_and_namespace_names_give_objects_that_the_server_takes(plane, tmp_path):
    namespace = "1" * 63
    plane.kube.create("namespaces", {"metadata": {"name": namespace}})
    code, output = render(plane, tmp_path, b"", release="r" * 53, namespace=namespace)
    assert code == 0, output
    code, output = apply(plane.kube.within(namespace), output.encode(), "--dry-run=server")
    assert code == 0, output
