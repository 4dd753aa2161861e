"""The chart values that the operator reads."""

from gpufence.api.base import Model
from gpufence.jobs.sidecar import SidecarSettings


class Settings(Model):
    sidecar: SidecarSettings
    autoscaled: bool = False
    leak_retention_hours: float = 168
