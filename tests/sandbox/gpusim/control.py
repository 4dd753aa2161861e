"""Change the node's settings: `python -m gpusim.control '{"mig": [7]}'`. Settings left out return to their default."""

import socket
import sys

from gpusim import hardware


def configure(changes_json):
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as driver:
        driver.connect(f"{hardware.RUN}/driver")
        driver.send(b"configure " + changes_json.encode())
        if driver.recv(1) != b"\1":
            raise RuntimeError("the simulated driver refused the settings")


if __name__ == "__main__":
    configure(sys.argv[1])
