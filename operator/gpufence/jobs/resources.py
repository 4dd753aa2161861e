"""Resource quantities, and what a pod as a whole asks for. Amounts are whole thousandths."""

import math
import re
from collections import Counter
from collections.abc import Mapping
from decimal import Decimal
from functools import lru_cache
from typing import Literal

from gpufence.api.terms import Json

Amounts = dict[str, int]
ONE = 1000
LARGEST = 2**63 - 1  # Of what a status can hold.
QUANTITY = re.compile(r"\+?(?P<number>(\d+(\.\d*)?|\.\d+)([eE][+-]?\d{1,4})?)(?P<suffix>[KMGTPE]i|[numkMGTPE])?", re.A)
SCALES = {f"{prefix}i": Decimal(1024) ** power for power, prefix in enumerate("KMGTPE", 1)} | {
    prefix.strip(): Decimal(1000) ** power for power, prefix in enumerate("num kMGTPE", -3)
}


@lru_cache(maxsize=4096)
def thousandths(quantity: str) -> int:
    """Capped at LARGEST whole units. Raises ValueError."""
    if not (match := QUANTITY.fullmatch(quantity.strip())):
        raise ValueError(f"{quantity!r} is not a quantity such as 2, 500m or 16Gi")
    number = min(Decimal(match["number"]), Decimal(LARGEST) ** 2)  # More would overflow a Decimal.
    return min(math.ceil(number * SCALES[match["suffix"] or ""] * ONE), LARGEST * ONE)


def amounts(quantities: Mapping[str, object]) -> Amounts:
    return {name: thousandths(str(value)) for name, value in quantities.items()}


def stated(holder: Json, side: Literal["requests", "limits"]) -> Counter[str]:
    """A limit with no request is the request too."""
    resources = holder.get("resources", {})
    return Counter(amounts(resources.get("limits", {}) | resources.get(side, {})))


def pod_total(spec: Json, side: Literal["requests", "limits"]) -> Amounts:
    """As the scheduler counts: containers and sidecars add up, and each init container runs on its own."""
    lasting: Counter[str] = Counter()
    peak: Counter[str] = Counter()
    for container in spec.get("initContainers", ()):
        if container.get("restartPolicy") == "Always":
            lasting += stated(container, side)
        else:
            peak |= lasting + stated(container, side)
    for container in spec["containers"]:
        lasting += stated(container, side)
    total = Counter({**(lasting | peak), **spec_level(spec, side)})
    total.update(amounts(spec.get("overhead", {})))
    return {name: min(amount, LARGEST) for name, amount in total.items()} | {"pods": ONE}


def spec_level(spec: Json, side: Literal["requests", "limits"]) -> Amounts:
    return amounts(spec.get("resources", {}).get(side, {}))


def copies_that_fit(need: Mapping[str, int], room: Mapping[str, int]) -> int:
    return max(0, min(room.get(name, 0) // amount for name, amount in need.items() if amount))


def add(total: Amounts, each: Mapping[str, int], times: int = 1) -> None:
    for name, amount in each.items():
        total[name] = total.get(name, 0) + amount * times


def show(name: str, amount: int) -> str:
    if name.rpartition(".")[2] in ("memory", "ephemeral-storage") or "hugepages-" in name:
        return f"{amount / ONE / 2**30:.4g}Gi"
    return f"{amount / ONE:g}"
