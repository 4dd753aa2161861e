"""One tenant's deeply nested object stops neither the operator nor a command."""

from kit import command
from kit.manifests import container, pod, training_job
from kit.nesting import HOLE, create_nested, create_with_deep_managed_fields, nested_lists
from sandbox.shell import wait_for

# Around the limits of gpufence, pydantic and Python, and near the API server's own.
DEPTHS = (90, 185, 190, 192, 193, 194, 195, 250, 600, 980, 9000)


def read(yard, job, field):
    return yard.kubectl("get", "trainingjob", job, "--output", f"jsonpath={{.status.{field}}}").stdout


def test_a_job_with_a_nested_quantity_fails_alone(yard, plane):
    yard.add_nodes("a")
    for depth in DEPTHS:
        job = training_job(f"deep-{depth}")
        job["spec"]["template"]["spec"]["volumes"] = [{"name": "scratch", "emptyDir": {"sizeLimit": HOLE}}]
        create_nested(yard, "trainingjobs", job, nested_lists(depth))
    for depth in DEPTHS:
        wait_for(lambda depth=depth: read(yard, f"deep-{depth}", "reason") == "InvalidSpec", f"depth {depth} to fail")

    plane.restart_operator()  # Now they come in a list, and not by the watch.
    yard.submit("ordinary")
    yard.run("ordinary")
    for depth in DEPTHS:
        explained = command.invoke(plane.kubeconfig, "explain", f"deep-{depth}", "-n", yard.namespace, "-o", "yaml")
        assert "InvalidSpec" in explained.output


def test_objects_with_deep_managed_fields_count_like_any_other(yard, plane):
    yard.add_nodes("a")
    holder = pod("holder", container(resources={"limits": {"nvidia.com/gpu": 8}}), nodeName="a")
    create_with_deep_managed_fields(yard, "pods", holder)
    create_with_deep_managed_fields(yard, "trainingjobs", training_job("waiting"))
    wait_for(lambda: read(yard, "waiting", "reason") == "WaitingForRoom", "the job to wait")

    plane.restart_operator()
    assert "WaitingForRoom" in command.invoke(plane.kubeconfig, "explain", "waiting", "-n", yard.namespace).output
    yard.delete("pods", "holder", grace=0)
    yard.bound("waiting", count=1)
