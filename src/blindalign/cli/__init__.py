"""The command line: a thin layer over `blindalign.api`."""

from blindalign.cli.process import run_process


def main() -> None:
    run_process(_dispatch)


def _dispatch() -> int:
    # Imported here, so that an interrupt during start-up is handled like any other.
    from blindalign.cli.app import dispatch

    return dispatch()
