"""CEL rules that let `kubectl apply` refuse a TrainingJob. jobs/template.py repeats them for any GPU resource."""

import re

from gpufence.api import names
from gpufence.api.base import rules

CONTAINERS = "self.template.spec.containers"
TRAINER, FIRST = r"\bt\.", f"{CONTAINERS}[0]."
GPU = "resources.limits.nvidia__dot__com__slash__gpu"


def has_gpu_limit(container: str) -> str:
    return f"(has({container}.resources) && has({container}.resources.limits) && has({container}.{GPU}))"


def of_trainer(test: str) -> str:
    """The test holds for the trainer `t`, wherever CEL can tell which container that is.

    It sees no other GPU resource than nvidia.com/gpu, and picking from a filtered list would pass the cost limit.
    """
    by_limit = f"self.gpus.resource == 'nvidia.com/gpu' && {CONTAINERS}.exists_one(c, {has_gpu_limit('c')})"
    by_place = f"self.gpus.resource == 'nvidia.com/gpu' && !{CONTAINERS}.exists(c, {has_gpu_limit('c')})"
    return (
        f"{CONTAINERS}.exists(c, c.name == 'trainer') ? {CONTAINERS}.all(t, t.name != 'trainer' || {test})"
        f" : {by_limit} ? {CONTAINERS}.all(t, !{has_gpu_limit('t')} || {test})"
        f" : size({CONTAINERS}) == 1 || (size({CONTAINERS}) > 1 && {by_place})"
        f" ? {re.sub(TRAINER, FIRST, test)} : true"
    )


IMMUTABLE = rules(
    {"rule": "self == oldSelf", "message": "cannot be changed; delete the TrainingJob and apply it again"}
)

SPEC = rules(
    {
        "rule": of_trainer(
            f"!has(self.gpus.perWorker) || self.gpus.resource != 'nvidia.com/gpu' || !{has_gpu_limit('t')}"
            f" || int(t.{GPU}) == self.gpus.perWorker"
        ),
        "fieldPath": ".gpus.perWorker",
        "message": "differs from the trainer's resources.limits[nvidia.com/gpu]; remove one of the two",
    },
    *(
        {
            "rule": of_trainer(f"!has(t.env) || t.env.all(e, e.name != '{variable}')"),
            "fieldPath": ".template.spec.containers",
            "message": f"the trainer's env sets {variable}, which would override its assigned GPUs;"
            " remove it and use spec.gpus.perWorker",
        }
        for variable in names.VISIBLE_DEVICES
    ),
)

TEMPLATE = rules(
    *IMMUTABLE["x-kubernetes-validations"],
    *(
        {
            "rule": f"!has(self.metadata) || !has(self.metadata.{part})"
            f" || self.metadata.{part}.all(key, !key.startsWith('{names.GROUP}/'))",
            "fieldPath": f".metadata.{part}",
            "message": f"keys under {names.GROUP}/ are written by gpufence; remove them",
        }
        for part in ("labels", "annotations")
    ),
)

RESOURCE = rules(
    {
        "rule": "size(self.metadata.name) <= 63",
        "message": "metadata.name becomes a label value; shorten it to 63 characters",
    }
)
