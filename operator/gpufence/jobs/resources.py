"""Resource quantities, and what a pod as a whole asks for. Amounts are whole thousandths, so 500m is 500."""

import math
import re
from collections.abc import Mapping
from decimal import Decimal
from functools import lru_cache
from typing import Literal

from gpufence.api.terms import Json

Amounts = dict[str, int]
Side = Literal["requests", "limits"]

ONE = 1000
LARGEST = 2**63 - 1  # The largest number that a status can hold.
GIBIBYTE = 1 << 30
QUANTITY = re.compile(r"\+?(?P<number>(\d+(\.\d*)?|\.\d+)([eE][+-]?\d{1,4})?)(?P<suffix>[KMGTPE]i|[numkMGTPE])?", re.A)
BINARY_POWERS = {"Ki": 1, "Mi": 2, "Gi": 3, "Ti": 4, "Pi": 5, "Ei": 6}
DECIMAL_POWERS = {"n": -3, "u": -2, "m": -1, "": 0, "k": 1, "M": 2, "G": 3, "T": 4, "P": 5, "E": 6}


def scale_of(suffix: str) -> Decimal:
    if suffix in BINARY_POWERS:
        return Decimal(1024) ** BINARY_POWERS[suffix]
    return Decimal(1000) ** DECIMAL_POWERS[suffix]


@lru_cache(maxsize=4096)
def thousandths(quantity: str) -> int:
    """Parse a quantity, rounding up and capping it at LARGEST whole units. Raises ValueError."""
    match = QUANTITY.fullmatch(quantity.strip())
    if not match:
        raise ValueError(f"{quantity!r} is not a quantity such as 2, 500m or 16Gi")
    number = min(Decimal(match["number"]), Decimal(LARGEST) ** 2)  # More would overflow a Decimal.
    amount = math.ceil(number * scale_of(match["suffix"] or "") * ONE)
    return min(amount, LARGEST * ONE)


def amounts(quantities: Mapping[str, object]) -> Amounts:
    return {name: thousandths(str(value)) for name, value in quantities.items()}


def stated(container: Json, side: Side) -> Amounts:
    """Return a container's requests or limits. A limit with no request is the request too."""
    resources = container.get("resources", {})
    return amounts(resources.get("limits", {}) | resources.get(side, {}))


def pod_level(spec: Json, side: Side) -> Amounts:
    """Return what a pod's own `resources` states, which replaces the sum of its containers."""
    return amounts(spec.get("resources", {}).get(side, {}))


def pod_total(spec: Json, side: Side) -> Amounts:
    """Return a pod's requests or limits as the scheduler counts them.

    Containers and sidecars add up. An ordinary init container runs only beside the sidecars that come before it.
    """
    lasting: Amounts = {}
    peak: Amounts = {}
    for container in spec.get("initContainers", ()):
        if container.get("restartPolicy") == "Always":
            add(lasting, stated(container, side))
        else:
            meanwhile = stated(container, side)
            add(meanwhile, lasting)
            raise_to(peak, meanwhile)
    for container in spec["containers"]:
        add(lasting, stated(container, side))
    raise_to(peak, lasting)

    total = peak | pod_level(spec, side)
    add(total, amounts(spec.get("overhead", {})))
    capped = {name: min(amount, LARGEST) for name, amount in total.items()}
    return capped | {"pods": ONE}


def copies_that_fit(need: Mapping[str, int], room: Mapping[str, int]) -> int:
    """Return how many pods that each ask for `need` fit into `room`."""
    fewest = min(room.get(name, 0) // amount for name, amount in need.items() if amount)
    return max(0, fewest)


def add(total: Amounts, each: Mapping[str, int], times: int = 1) -> None:
    """Add `each` to `total`, in place."""
    for name, amount in each.items():
        total[name] = total.get(name, 0) + amount * times


def raise_to(peak: Amounts, each: Mapping[str, int]) -> None:
    """Keep the larger of each amount in `peak`, in place. Zeros are left out."""
    for name, amount in each.items():
        if amount > peak.get(name, 0):
            peak[name] = amount


def minus(total: Mapping[str, int], taken: Mapping[str, int]) -> Amounts:
    rest = dict(total)
    add(rest, taken, -1)
    return rest


def show(name: str, amount: int) -> str:
    """Format an amount of the resource `name` for a message."""
    without_quota_prefix = name.rpartition(".")[2]  # As in requests.memory.
    counts_bytes = without_quota_prefix in ("memory", "ephemeral-storage") or "hugepages-" in name
    if counts_bytes:
        return f"{amount / ONE / GIBIBYTE:.4g}Gi"
    return f"{amount / ONE:g}"
