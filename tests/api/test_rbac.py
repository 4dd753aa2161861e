"""What the built-in roles and gpufence's own accounts may do."""

import json

import pytest

from kit.control_plane import NAMESPACE
from kit.leak_records import gpu_leak
from kit.manifests import training_job
from sandbox.shell import wait_for

READ = {"get", "list", "watch"}
WRITE = {"create", "update", "patch", "delete", "deletecollection"}
OPERATOR, AGENT = (f"system:serviceaccount:{NAMESPACE}:gpufence-{name}" for name in ("operator", "agent"))


def verbs(client, user, resource, group="gpufence.dev", name="", namespace=None):
    plural, _, subresource = resource.partition("/")
    target = {"group": group, "resource": plural, "subresource": subresource, "name": name}
    target["namespace"] = client.namespace if namespace is None else namespace

    def allowed(verb):
        review = {"spec": {"user": user, "resourceAttributes": target | {"verb": verb}}}
        answer = client.text("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review)
        return json.loads(answer)["status"]["allowed"]

    return set(filter(allowed, READ | WRITE))


def bind(yard, kind, role):
    """A new user with the role."""
    user = f"{role}-{yard.namespace}"
    assert yard.kubectl("create", kind, user, f"--clusterrole={role}", f"--user={user}").returncode == 0
    wait_for(lambda: verbs(yard, user, "trainingjobs"), "the binding")
    return user


@pytest.mark.parametrize(("role", "on_jobs"), [("view", READ), ("edit", READ | WRITE), ("admin", READ | WRITE)])
def test_a_built_in_role_covers_jobs_reads_leaks_and_never_shows_nodes(yard, role, on_jobs):
    user = bind(yard, "clusterrolebinding", role)  # A RoleBinding could not reach a GPUNode whatever the role said.
    assert verbs(yard, user, "trainingjobs") == on_jobs
    assert verbs(yard, user, "gpuleaks") == READ
    assert verbs(yard, user, "trainingjobs/status") == set()
    assert verbs(yard, user, "gpunodes", namespace="") == verbs(yard, user, "gpunodes/status", namespace="") == set()


def test_a_tenant_runs_jobs_and_reads_its_own_leaks_but_cannot_erase_them(yard):
    tenant = f"--as={bind(yard, 'rolebinding', 'edit')}"
    yard.create("gpuleaks", gpu_leak("leak", "a"))
    job = json.dumps(training_job("job", suspend=True))
    for allowed in ("apply -f -", "get tj job", "delete tj job", "get gpuleak leak"):
        result = yard.kubectl(tenant, *allowed.split(), stdin=job)
        assert result.returncode == 0, result.stderr
    for refused in ("delete gpuleak leak", "label gpuleak leak a=b", "get gpuleaks -A", "get gpunodes"):
        assert "Forbidden" in yard.kubectl(tenant, *refused.split()).stderr
    yard.delete("gpuleaks")


def test_the_operator_holds_only_its_own_lease(yard):
    def on_lease(name, namespace):
        return verbs(yard, OPERATOR, "leases", "coordination.k8s.io", name, namespace)

    assert on_lease("gpufence-operator", NAMESPACE) == {"create", "get", "update"}
    assert on_lease("other", NAMESPACE) == {"create"}
    assert on_lease("gpufence-operator", "kube-system") == set()


def test_the_operator_reads_logs_but_no_secrets_and_cannot_exec(yard):
    granted = [verbs(yard, OPERATOR, each, "") for each in ("pods/log", "secrets", "pods/exec")]
    assert granted == [{"get"}, {"create"}, set()]


def test_the_agent_has_no_write_that_its_policy_does_not_cover(yard):
    policy = json.loads(yard.kubectl("get", "validatingadmissionpolicy/gpufence-confine-agents", "-ojson").stdout)
    covered = {
        (resource, operation.lower())
        for rule in policy["spec"]["matchConstraints"]["resourceRules"]
        for resource in rule["resources"]
        for operation in rule["operations"]
    }
    roles = yard.within(NAMESPACE).kubectl("get", "clusterrole/gpufence-agent", "role/gpufence-agent", "-ojson")
    granted = {
        (resource, verb.replace("patch", "update"))
        for role in json.loads(roles.stdout)["items"]
        for rule in role["rules"]
        for resource in rule["resources"]
        for verb in set(rule["verbs"]) - READ
    }
    assert ("pods", "update") in granted
    assert granted <= covered
    assert verbs(yard, AGENT, "secrets", "") == verbs(yard, AGENT, "trainingjobs") == set()
