"""python -m sandbox up | down | demo | dist | exec PROGRAM..."""

import os
import sys

from sandbox import demo, dist, programs
from sandbox.cluster import Sandbox
from sandbox.shell import SandboxError, say


def main(arguments):
    match arguments:
        case ["up"]:
            Sandbox().up()
            say("The sandbox is up. Try: .sandbox/kubectl get gpunodes")
        case ["down"]:
            os.environ.pop("CLUSTER", None)
            Sandbox().down()
        case ["demo"]:
            demo.tell(Sandbox())
        case ["dist"]:
            dist.build()
        case ["exec", program, *rest]:
            os.execv(programs.conda(programs.CLIENTS) / program, [program, *rest])
        case _:
            sys.exit(__doc__)


try:
    main(sys.argv[1:])
except SandboxError as error:
    sys.exit(f"sandbox: {error}")
