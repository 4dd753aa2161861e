"""`kubectl_complete-gpufence`, which kubectl runs to complete `kubectl gpufence`. The last argument is unfinished."""

import os
import shlex
import sys
from contextlib import suppress

from gpufence.cli.main import app

WITH_FILES, WITHOUT_FILES = ":0", ":4"  # Cobra's directives.
TAKE_FILES = ("--kubeconfig", "--output-dir", "convert")


def main() -> None:
    words = ["gpufence", *(sys.argv[1:] or [""])]
    os.environ.update(_GPUFENCE_COMPLETE="complete_bash", COMP_WORDS=shlex.join(words), COMP_CWORD=str(len(words) - 1))
    with suppress(SystemExit):
        app(prog_name="gpufence")
    print(WITH_FILES if words[-2] in TAKE_FILES else WITHOUT_FILES)
