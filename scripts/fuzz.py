"""Fuzz one of the project's parsers with atheris: python scripts/fuzz.py TARGET [--seconds 600] [--replay FILE]

The checks are in tests/support/decoders.py. An input that breaks one is saved as crash-HASH in the current folder.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests"))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=["invites", "messages", "elias-fano", "text"])
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--replay", help="check one saved input, and stop")
    parser.add_argument("--scratch", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.scratch:
        return fuzz(options)
    # libFuzzer ends its process without Python's clean-up, so the folder belongs to a parent.
    with tempfile.TemporaryDirectory() as scratch:
        # These kernels have more checks than their cache's key shows, so they get a cache of their own.
        checked = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": f"{scratch}/kernels"}
        return subprocess.call([sys.executable, *sys.argv, "--scratch", scratch], env=os.environ | checked)


def fuzz(options: argparse.Namespace) -> int:
    import atheris

    check_vector_bounds()
    # Numba cannot compile instrumented code.
    with_kernels = [
        ".".join(path.relative_to(ROOT / "src").with_suffix("").parts)
        for path in (ROOT / "src").rglob("*.py")
        if re.search(r"^@(kernel|step)", path.read_text(), re.MULTILINE)
    ]
    with atheris.instrument_imports(include=["blindalign", "support"], exclude=with_kernels):
        from support.decoders import TARGETS

        import blindalign.tables.formats.csv.reader  # noqa: F401

    target = TARGETS[options.target]
    corpus = options.scratch / "corpus"
    corpus.mkdir()
    for number, sample in enumerate(target.samples):
        # Compiles the kernels before the clock starts.
        target.check(sample)
        (corpus / str(number)).write_bytes(sample)
    flags = [f"-max_total_time={options.seconds}", f"-seed={options.seed}", "-max_len=1024", "-timeout=120"]
    atheris.Setup([sys.argv[0], *flags, "-print_final_stats=1", options.replay or str(corpus)], target.check)
    return atheris.Fuzz()


def check_vector_bounds() -> None:
    """NUMBA_BOUNDSCHECK covers indexing, but not the text kernels' loads and stores of 32 bytes."""
    from numba.core import cgutils

    from blindalign.kernels import vectors

    unchecked = vectors._address

    def checked(context, builder, kind, array, index):
        size = context.make_array(kind)(context, builder, array).nitems
        for end in (index, builder.add(index, index.type(vectors.WIDTH - 1))):
            cgutils.do_boundscheck(context, builder, end, size)
        return unchecked(context, builder, kind, array, index)

    vectors._address = checked


if __name__ == "__main__":
    sys.exit(main())
