"""Run a command on a GPU host: `python -m gpusim.host COMMAND...`.

On a machine with NVIDIA's driver, that is the machine itself. Elsewhere the command runs in a mount namespace of its
own, with the simulated driver, its device files and its libraries.
"""

import ctypes
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from gpusim import driver, hardware
from sandbox import programs
from sandbox.shell import wait_for

PRIVATE_DEV = """
mount -t tmpfs tmpfs /run
mkdir /run/dev && mount -t tmpfs -o mode=755 tmpfs /run/dev
cp -a /dev/null /dev/zero /dev/random /dev/urandom /dev/tty /run/dev
ln -s /proc/self/fd /run/dev/fd
mkdir -m 1777 /run/dev/shm
mount --move /run/dev /dev
"""


def has_driver():
    try:
        return ctypes.CDLL("libnvidia-ml.so.1").nvmlInitWithFlags(0) == 0
    except OSError:
        return False


def is_simulated():
    return "GPUSIM_HOST" in os.environ


def simulate(command):
    subprocess.run(["sh", "-ec", PRIVATE_DEV], check=True)
    driver.make_device_files("")
    with (
        tempfile.TemporaryDirectory() as libraries,
        subprocess.Popen([sys.executable, "-m", "gpusim.driver"]) as kernel,
    ):
        try:
            subprocess.run([Path(__file__).with_name("native") / "build", libraries], check=True)
            wait_for(Path(hardware.RUN, "driver").exists, "the simulated driver")
            return subprocess.run(command, env=os.environ | {"LD_LIBRARY_PATH": libraries}).returncode
        finally:
            kernel.kill()


def main(command):
    if is_simulated():
        sys.exit(simulate(command))
    if (
        not has_driver()
        and sys.platform == "linux"
        and subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode == 0
    ):
        programs.debian(programs.COMPILER)
        os.environ["GPUSIM_HOST"] = "1"
        command = ["unshare", "--mount", sys.executable, "-m", "gpusim.host", *command]
    os.execvp(command[0], command)


if __name__ == "__main__":
    main(sys.argv[1:])
