"""The story that `make demo` tells. Every line of output is the cluster's own."""

import shlex
from string import Template

from sandbox.shell import HERE, SandboxError

NAMESPACE = "demo"


class Demo:
    def __init__(self, sandbox):
        self.sandbox = sandbox

    def quietly(self, *arguments, **options):
        return self.sandbox.kubectl("--namespace", NAMESPACE, *arguments, **options)

    def show(self, *arguments):
        output = self.quietly(*arguments)
        print(f"$ kubectl {shlex.join(arguments)}\n{output.rstrip()}", flush=True)
        return output

    def start(self, name, until, **values):
        manifest = Template((HERE / f"manifests/demo/{name}.yaml").read_text()).substitute(values)
        print(f"$ kubectl apply -f {name}.yaml\n{self.quietly('apply', '-f', '-', stdin=manifest)}", end="", flush=True)
        self.wait(name, until)

    def wait(self, name, condition):
        self.quietly("wait", f"trainingjob/{name}", f"--for=condition={condition}", "--timeout=90s")

    def status(self, name, path):
        return self.quietly("get", "trainingjob", name, "-o", f"jsonpath={{.status.{path}}}")

    def logs(self, name):
        return self.show("logs", f"job/{name}")


def chapter(title):
    print(f"\n== {title}", flush=True)


def expect(holds, what):
    if not holds:
        raise SandboxError(f"the demo went wrong: expected {what}")


def tell(sandbox):
    sandbox.up()
    demo = Demo(sandbox)
    sandbox.kubectl("apply", "-f", "-", stdin=f"{{apiVersion: v1, kind: Namespace, metadata: {{name: {NAMESPACE}}}}}")
    demo.quietly("delete", "trainingjobs,jobs,services,pods,gpuleaks", "--all")
    chapter("One real Kubernetes node with 8 simulated GPUs")
    demo.show("get", "gpunodes")

    chapter("An honest job gets env that matches its two GPUs")
    demo.start("honest", "Finished")
    assigned = demo.status("honest", "workers[0].gpus[*]").split()
    print(f"The kubelet gave it {' and '.join(assigned)}.")
    expect(f"GPUFENCE_GPU_UUIDS={','.join(assigned)}" in demo.logs("honest"), "env to match the assignment")

    chapter("A privileged job grabs every card it can see, and gets only its own")
    demo.start("greedy", "Finished")
    expect(demo.logs("greedy").count("grabbed") == 1, "one card to be grabbed")

    chapter("A job removes its mask and opens a neighbour's card")
    demo.start("neighbour", "Running")
    demo.start("leaker", "Finished", NEIGHBOURS_GPU=demo.status("neighbour", "workers[0].gpus[0]"))
    allocated = "allocated" in demo.logs("leaker")
    expect(demo.status("leaker", "reason") == "GPULeak", "the leaker to be killed")
    print(f"It was killed {'after' if allocated else 'before'} its first allocation. Its status says:")
    print(demo.status("leaker", "message"))

    chapter("The neighbour finishes")
    demo.quietly("exec", "job/neighbour", "--", "touch", "/tmp/done")
    demo.wait("neighbour", "Finished")
    demo.logs("neighbour")
    chapter("The record")
    demo.show("get", "trainingjobs,gpuleaks")
    for name in ("honest", "greedy", "neighbour"):
        expect(demo.status(name, "phase") == "Succeeded", f"{name} to succeed")
    print(f"\nThe sandbox is still up. Look around: .sandbox/kubectl -n {NAMESPACE} describe gpuleaks")
    print("Remove it: make sandbox-down")
    print("See it in a browser: run .sandbox/dashboard and open the address that it prints")
