"""The kernels' files on disk, with a small package that stands in for an installed one."""

import os
import subprocess
import sys
from pathlib import Path

import grimp
import pytest
from filelock import FileLock

from blindalign.crypto import okvs
from blindalign.kernels import cache
from blindalign.kernels.machine_code import Code

FILES = {
    "__init__": "",
    "constants": "FACTOR = 2",
    "unrelated": "",
    "steps": """
from blindalign.kernels import step
from installed import (
    constants,
)

@step
def scale(number):
    return constants.FACTOR * number
""",
    "program": """
import sys
from blindalign.kernels import announcing_compilation, kernel
from installed.steps import scale

@kernel
def scaled(number):
    return scale(number)

def main():
    print("ready", flush=True)
    input()
    with announcing_compilation(lambda note: print(note, file=sys.stderr)):
        print(scaled(21), "compiled" if "numba" in sys.modules else "loaded")
""",
}


@pytest.fixture
def package(tmp_path, monkeypatch):
    (tmp_path / "installed").mkdir()
    for name, text in FILES.items():
        (tmp_path / "installed" / f"{name}.py").write_text(text)
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    return tmp_path / "installed"


def start_together(package, count=1):
    command = [sys.executable, "-Bc", "from installed import program; program.main()"]
    pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
    processes = [subprocess.Popen(command, cwd=package.parent, text=True, **pipes) for _ in range(count)]
    assert [process.stdout.readline() for process in processes] == ["ready\n"] * count
    for process in processes:
        print(file=process.stdin, flush=True)
    return sorted(process.communicate()[0].strip() for process in processes)


def test_one_process_compiles_and_only_a_change_to_what_the_kernel_imports_makes_it_compile_again(package):
    assert start_together(package, 3) == ["42 compiled", "42 loaded", "42 loaded"]
    [old] = package.glob("__pycache__/*.kernel")
    os.utime(old, (0, 0))
    (package / "unrelated.py").write_text("# changed")
    assert start_together(package) == ["42 loaded"]
    (package / "constants.py").write_text("FACTOR = 3")
    assert start_together(package) == ["63 compiled"] and not old.exists()


def test_the_sources_of_a_kernel_are_those_that_an_import_graph_finds():
    graph = grimp.build_graph("blindalign", cache_dir=None)
    imported = graph.find_upstream_modules(okvs.__name__)
    files = {Path(file).with_suffix("").as_posix() for file in cache.sources_of(okvs.__file__, okvs.__name__)}
    assert {file.rpartition("/blindalign/")[2].removesuffix("/__init__") for file in files} >= {
        name.removeprefix("blindalign.").replace(".", "/") for name in imported
    }


class Bench:
    """The cache of a function in the package, with a compiler that only counts its calls."""

    def __init__(self, package):
        self.compilations, self.notes, self.folder = 0, [], package / "__pycache__"
        scope = {"__name__": "installed.constants"}
        exec(compile("def function(): pass", str(package / "constants.py"), "exec"), scope)
        self._cache = cache.Cache(scope["function"])

    def fetch(self):
        with cache.announcing_compilation(self.notes.append):
            assert self._cache.fetch("kinds", self._compile)[1:] == ("(qq)", b"code\n")
        return self.compilations

    def _compile(self, name):
        self.compilations += 1
        return Code(name, "(qq)", b"code\n")


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-1], lambda data: data.replace(b"qq", b"dd")])
def test_a_damaged_file_is_a_miss_and_is_replaced(package, damage):
    bench = Bench(package)
    assert bench.fetch() == bench.fetch() == len(bench.notes) == 1
    [file] = bench.folder.glob("*.kernel")
    file.write_bytes(damage(file.read_bytes()))
    assert bench.fetch() == bench.fetch() == 2


def give_away(file):
    if os.geteuid():
        file.chmod(0o664)  # Only root can give a file away.
    else:
        os.chown(file, 12345, 12345)


def link_elsewhere(file):
    file.symlink_to(file.rename(file.with_name("elsewhere")))


@pytest.mark.parametrize("tamper", [give_away, link_elsewhere, lambda file: file.chmod(0o646)])
def test_code_that_another_user_could_have_written_is_never_loaded(package, tamper):
    bench = Bench(package)
    bench.fetch()
    [file] = bench.folder.glob("*.kernel")
    tamper(file)
    assert bench.fetch() == bench.fetch() == 2 and not file.is_symlink()


def test_a_lock_that_is_never_released_or_cannot_be_opened_is_done_without(package, monkeypatch):
    monkeypatch.setattr(cache, "_LOCK_SECONDS", 0.05)
    bench = Bench(package)
    bench.folder.mkdir()
    lock = bench.folder / "installed.constants.function.lock"
    with FileLock(lock):
        assert bench.fetch() == 1
    for file in bench.folder.iterdir():
        file.unlink()
    lock.mkdir()
    assert bench.fetch() == bench.fetch() == 2


def test_other_folders_serve_and_with_none_the_run_says_what_to_set(package, monkeypatch):
    bench = Bench(package)
    # Files in the folders' places, since permissions do not stop root.
    bench.folder.touch()
    assert bench.fetch() == bench.fetch() == 1
    monkeypatch.setenv("XDG_CACHE_HOME", str(bench.folder))
    with pytest.warns(RuntimeWarning, match="NUMBA_CACHE_DIR"):
        assert bench.fetch() == 2
    assert ["NUMBA_CACHE_DIR" in note for note in bench.notes] == [False, True]
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(package.parent / "chosen"))
    assert bench.fetch() == bench.fetch() == 3
