import platform
import subprocess
import sys
from pathlib import Path

import pytest

# Kernels are compiled for an older processor, whose registers are narrower and have no masks.
OLDER = """
import llvmlite.binding as llvm, pytest, sys
host = llvm.get_host_cpu_features()
llvm.get_host_cpu_name = lambda: "x86-64"
host.update({name: False for name in host if "512" in name or "avx10" in name})
llvm.get_host_cpu_features = lambda: host
from downslope.engine.native import machine
assert machine.REGISTER_BYTES < 64
sys.exit(pytest.main(["-q", "-p", "no:cacheprovider", *sys.argv[1:]]))
"""


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="needs an x86 processor")
def test_kernels_are_right_without_avx_512():
    tests = Path(__file__).with_name("test_supervised.py")
    command = [sys.executable, "-c", OLDER, str(tests), "-k", "agrees and float32"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
