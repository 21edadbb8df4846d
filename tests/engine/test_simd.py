import os
import subprocess
import sys

import pytest

from dtree.engine import simd


def show_config(name):
    command = [sys.executable, "-c", "import dtree; dtree.show_config()"]
    return subprocess.run(command, env=os.environ | {"DTREE_SIMD": name}, capture_output=True, text=True)


@pytest.mark.parametrize("name", ["", *simd.AVAILABLE])
def test_the_widest_instruction_set_is_active_unless_another_is_forced(name):
    assert f"instruction set: {name or simd.AVAILABLE[0]}\n" in show_config(name).stdout


def test_an_instruction_set_that_the_cpu_lacks_is_refused_by_name():
    lacking = next(name for name in ("neon", "avx2") if name not in simd.AVAILABLE)
    assert f"DTREE_SIMD='{lacking}'" in show_config(lacking).stderr
