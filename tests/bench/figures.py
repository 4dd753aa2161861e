"""Collect figures and print them as a Markdown table."""

import math
from typing import NamedTuple


class Figure(NamedTuple):
    name: str
    ours: str
    baseline: str = ""
    target: str = ""
    met: bool | None = None


def p99(values):
    return sorted(values)[math.ceil(0.99 * len(values)) - 1]


def ms(seconds):
    return f"{seconds * 1000:.0f} ms"


def show(title, baseline, figures):
    print(f"\n### {title}\n\n| Figure | gpufence | {baseline} | Target | Met |\n|---|---|---|---|---|")
    for *cells, met in figures:
        print(f"| {' | '.join(cells)} | {({True: 'yes', False: 'NO', None: ''})[met]} |", flush=True)
