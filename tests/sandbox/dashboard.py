"""`.sandbox/dashboard`: run `gpufence dashboard` where the cluster is, and make it reachable where the browser is.

The local sandbox has a network of its own. A socket stays in the network that it was opened in, so this opens one
outside, enters, and relays from it to the dashboard, which has the same port number inside.
"""

import argparse
import os
import signal
import socket
import subprocess
import sys

from sandbox.cluster import choose_node
from sandbox.relay import Relay

parser = argparse.ArgumentParser(".sandbox/dashboard", epilog="Other options go to gpufence dashboard.")
parser.add_argument("--port", type=int, default=8765, help="0 picks a free one")
parser.add_argument("--listener", type=int, help=argparse.SUPPRESS)
options, rest = parser.parse_known_args()
command = ["gpufence", "dashboard", *rest, "--port"]

if options.listener is not None:
    listener = socket.socket(fileno=options.listener)
    port = listener.getsockname()[1]
    Relay(listener, port)
    dashboard = subprocess.Popen([*command, str(port)])
    signal.signal(signal.SIGINT, lambda *_: dashboard.terminate())
    signal.signal(signal.SIGTERM, lambda *_: dashboard.terminate())
    sys.exit(max(0, dashboard.wait()))

node = choose_node()
if not node.running():
    sys.exit("sandbox: it is not running; start it with `make sandbox`")
if not node.reach():
    os.execvp(command[0], [*command, str(options.port)])
try:
    listener = socket.create_server(("127.0.0.1", options.port))
except (OSError, OverflowError) as error:
    sys.exit(f"sandbox: --port {options.port}: {error}; choose another, or 0 for any free one")
listener.set_inheritable(True)
inside = [*node.reach(), sys.executable, "-m", "sandbox.dashboard", "--listener", str(listener.fileno()), *rest]
os.execvp(inside[0], inside)
