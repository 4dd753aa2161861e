"""The part of containerd's configuration that puts the simulated toolkit in front of runc."""

from string import Template

from sandbox.shell import HERE


def containerd_config(systemd_cgroup):
    template = Template((HERE / "manifests/runtimes.toml").read_text())
    return template.substitute(systemd_cgroup=str(systemd_cgroup).lower())
