import os
import runpy
import subprocess
import sys
import threading

import numpy as np
import pytest
from support.arrays import read_only

from blindalign.kernels import _one_process_at_a_time, announcing_compilation, kernel

PROGRAM = """
import numpy as np
from numba.core import event
from blindalign.kernels import kernel, step

@step
def double(number):
    return 2 * number

@kernel
def last_doubled(numbers):
    return double(numbers[-1])

if __name__ == "__main__":
    print("ready", flush=True)
    input()
    with event.install_recorder("numba:compile") as compiled:
        result = last_doubled(np.arange(22))
    print("compiling\\n" * bool(compiled.buffer), result, sep="")
"""


@pytest.fixture
def program(tmp_path):
    path = tmp_path / "installed" / "program.py"
    path.parent.mkdir()
    path.write_text(PROGRAM)
    return path


def start_together(program, count):
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    environment |= dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(program.parents[1] / "home"))
    pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
    processes = [subprocess.Popen([sys.executable, program], env=environment, text=True, **pipes) for _ in range(count)]
    assert [process.stdout.readline() for process in processes] == ["ready\n"] * count
    for process in processes:
        print(file=process.stdin, flush=True)
    return sorted(process.communicate()[0] for process in processes)


def make_unusable(folder):
    """A file in the folder's place, since permissions do not stop root."""
    folder.touch()


def test_waiting_for_another_process_to_compile_is_announced_too(tmp_path):
    announced = threading.Event()

    def wait_for_the_lock():
        with _one_process_at_a_time(str(tmp_path), "name"):
            pass

    with announcing_compilation(lambda note: announced.set()), _one_process_at_a_time(str(tmp_path), "name"):
        threading.Thread(target=wait_for_the_lock).start()
        assert announced.wait(60)


def test_of_processes_that_start_together_one_compiles(program):
    assert start_together(program, 3) == ["42\n", "42\n", "compiling\n42\n"]


def test_with_a_read_only_install_folder_the_users_cache_serves(program):
    make_unusable(program.parent / "__pycache__")
    assert start_together(program, 2) == ["42\n", "compiling\n42\n"]


def test_with_no_folder_to_write_to_the_kernel_still_runs(program):
    make_unusable(program.parent / "__pycache__")
    make_unusable(program.parents[1] / "home")
    assert start_together(program, 1) == ["compiling\n42\n"]


def test_compiling_is_announced_once_and_not_again_for_a_read_only_array(program):
    last_doubled, first, later = runpy.run_path(str(program))["last_doubled"], [], []
    with announcing_compilation(first.append):
        assert last_doubled(np.arange(3)) == 4
    with announcing_compilation(later.append):
        assert last_doubled(read_only(np.arange(4))) == 6
    assert (len(first), later) == (1, [])


def test_python_runs_while_a_kernel_does():
    @kernel
    def wait_for_python(flags, index):
        for turn in range(2 * 10**9):
            # As far as the compiler knows, this may write to the flag that is read next.
            flags[index] = turn + 1
            if flags[0]:
                return True
        return False

    flags, results = np.zeros(2, np.int64), []
    thread = threading.Thread(target=lambda: results.append(wait_for_python(flags, 1)))
    thread.start()
    while thread.is_alive() and not flags[1]:
        thread.join(0.01)
    flags[0] = 1
    thread.join()
    assert results == [True]
