"""Debian's programs that single tests need."""

from kit.needs import missing
from sandbox import programs
from sandbox.shell import SandboxError

PROMETHEUS = {"prometheus": "prometheus", "promtool": "prometheus"}
LUA = {"lua5.1": "lua5.1"}


def require(wanted):
    try:
        programs.debian(wanted)
    except SandboxError as error:
        missing(str(error))
