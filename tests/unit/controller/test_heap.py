import platform
import subprocess
import sys

import pytest

# In a process of its own, whose heap no other test has shaped.
MAKE_HOLES_AND_TRIM = """
from gpufence.controller import heap

def resident_pages():
    return int(open("/proc/self/statm").read().split()[1])

buffers = [b"x" * 65536 for _ in range(1000)]
kept = buffers[::10]
del buffers
before = resident_pages()
heap.trim()
print(before, resident_pages())
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc can trim its heap")
def test_the_holes_between_live_buffers_go_back_to_the_system():
    said = subprocess.check_output([sys.executable, "-c", MAKE_HOLES_AND_TRIM], text=True)
    before, after = map(int, said.split())
    assert after < before / 2
