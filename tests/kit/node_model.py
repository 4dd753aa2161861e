"""A model of a GPU node that knows the truth, for the verifier's property test.

PIDs and pod names come from small pools, so that they are reused all the time. It leaves out what docs/security.md
lists as beyond the verifier: a host process that leaves an heir, and a pod with two contexts on one card.
"""

from dataclasses import dataclass, field
from itertools import count

from gpufence.verify.assignments import Granted, Listing
from gpufence.verify.devices import Entry, Gpu, Instance
from gpufence.verify.pods import Pod
from gpufence.verify.processes import Place, Process

RESOURCE = "nvidia.com/gpu"
GPUS = [
    Gpu("GPU-a", 2, "00:01"),
    Gpu("GPU-b", 0, "00:02"),
    Gpu("GPU-c", 1, "00:03", instances=(Instance("MIG-x", 1, 0), Instance("MIG-y", 2, 0))),
]
CARD_OF = {"GPU-a": 0, "GPU-b": 1, "MIG-x": 2, "MIG-y": 2}
NAMES = ("a", "b", "c", "d")
PIDS = range(10, 20)


@dataclass(eq=False)
class TruePod:
    uid: str
    name: str
    devices: tuple[str, ...]
    init_devices: tuple[str, ...]  # For an ordinary init container, which the kubelet does not list.
    deleted: bool = False
    guilty: bool = False

    def facts(self):
        limits = {RESOURCE: len(self.devices)} if self.devices else {}
        init = frozenset({"init"} if self.init_devices else ())
        return Pod(
            self.uid, "ns", self.name, limits=limits, gpu_init_containers=init, containers={"1": "main", "2": "init"}
        )


@dataclass(eq=False)
class TrueProcess:
    seen_as: Process
    pod: TruePod | None
    open_cards: set[int] = field(default_factory=set)


@dataclass(eq=False)
class Context:
    pid: int
    device: str
    pod: TruePod | None
    holders: list[TrueProcess]
    leak: bool


class NodeModel:
    def __init__(self, random):
        self.random, self.now, self._uids = random, 100.0, count()
        self.pods, self.processes, self.contexts = [], {}, []
        self.api_events, self.old_listings = [], {}

    def pick(self, choices):
        choices = list(choices)
        return self.random.choice(choices) if choices else None

    def live_pods(self):
        return [pod for pod in self.pods if not pod.deleted]

    def create_pod(self):
        live = self.live_pods()
        if name := self.pick(sorted(set(NAMES) - {pod.name for pod in live})):
            free = sorted(CARD_OF.keys() - {device for pod in live for device in pod.devices + pod.init_devices})
            self.random.shuffle(free)
            own = self.random.choice((0, 1, 1, 2))
            init = free[own : own + 1] if self.random.random() < 0.2 else []
            pod = TruePod(f"uid-{next(self._uids)}", name, tuple(free[:own]), tuple(init))
            self.pods.append(pod)
            self.api_events.append(("put", pod))

    def force_delete_pod(self):
        """Its processes linger, while its name and its GPUs are free for the next pod."""
        if pod := self.pick(self.live_pods()):
            self.old_listings[pod.name] = self.listing(pod.name)
            pod.deleted = True
            self.api_events.append(("delete", pod))

    def end_deleted_pod(self):
        if pod := self.pick(pod for pod in self.pods if pod.deleted):
            self.kill_pod(pod)
            self.pods.remove(pod)

    def kill_pod(self, pod):
        for process in [each for each in self.processes.values() if each.pod is pod]:
            self.exit(process)

    def start_process(self, pod, container):
        if pid := self.pick(pid for pid in PIDS if pid not in self.processes):
            place = Place(pod.uid, container) if pod else Place()
            self.processes[pid] = TrueProcess(Process(pid, self.now, place), pod)
            return self.processes[pid]
        return None

    def spawn(self):
        """Half of them look at every card, as torch.cuda.is_available() does in a privileged pod."""
        pod = self.pick([*self.live_pods(), None])
        process = self.start_process(pod, self.random.choice("12") if pod and pod.init_devices else "1")
        if process and self.random.random() < 0.5:
            process.open_cards = {0, 1, 2}

    def open_context(self, leak):
        if not (process := self.pick(self.processes.values())):
            return
        pod, in_init = process.pod, process.seen_as.place.container == "2"
        own = set(CARD_OF) if pod is None else set(pod.init_devices if in_init else pod.devices)
        taken = {CARD_OF[each.device] for each in self.contexts if each.pod is pod}
        listed = {each.device for each in self.contexts if each.pid == process.seen_as.pid}
        allowed = set() if leak and in_init else CARD_OF.keys() - own if leak else own
        if device := self.pick(sorted(each for each in allowed - listed if CARD_OF[each] not in taken)):
            process.open_cards.add(CARD_OF[device])
            self.contexts.append(Context(process.seen_as.pid, device, pod, [process], leak))
            if leak:
                pod.guilty = True

    def use_own_gpu(self):
        self.open_context(leak=False)

    def leak(self):
        self.open_context(leak=True)

    def fork(self):
        parent = self.pick(holder for each in self.contexts if each.pod for holder in each.holders)
        if parent and (child := self.start_process(parent.pod, parent.seen_as.place.container)):
            child.open_cards = set(parent.open_cards)
            for context in (each for each in self.contexts if parent in each.holders):
                context.holders.append(child)
            if self.random.random() < 0.5:
                self.exit(parent)

    def exit(self, process=None):
        if process := process or self.pick(self.processes.values()):
            del self.processes[process.seen_as.pid]
            for context in self.contexts:
                context.holders = [each for each in context.holders if each is not process]
            self.contexts = [each for each in self.contexts if each.holders]

    def step(self):
        self.now += self.random.choice((0.01, 0.05, 0.05, 0.3))
        weights = {
            self.create_pod: 3,
            self.force_delete_pod: 1,
            self.end_deleted_pod: 1,
            self.spawn: 6,
            self.use_own_gpu: 5,
            self.leak: 1,
            self.fork: 2,
            self.exit: 4,
        }
        self.random.choices(list(weights), list(weights.values()))[0]()

    def is_disguised(self, context, assignment):
        """Its PID has passed to a process that has the card open and is no suspect. See docs/security.md."""
        other = self.processes.get(context.pid)
        if other is None or other.pod is context.pod or CARD_OF[context.device] not in other.open_cards:
            return False
        given = other.pod and assignment(other.pod.uid)
        return not given or not given.judges(other.seen_as.place.container) or context.device in given.devices

    def entries(self, index):
        return tuple(Entry(each.pid, each.device) for each in self.contexts if CARD_OF[each.device] == index)

    def listing(self, name):
        pods = (pod for pod in self.live_pods() if pod.name == name)
        return [Listing(tuple(Granted("main", RESOURCE, device) for device in pod.devices)) for pod in pods]

    def process(self, pid):
        return self.processes[pid].seen_as if pid in self.processes else None

    def holds(self, pid, minor):
        return pid in self.processes and any(GPUS[index].minor == minor for index in self.processes[pid].open_cards)

    def holders(self, minor):
        return [each.seen_as for pid, each in self.processes.items() if each.pod and self.holds(pid, minor)]
