"""What the runs of every program have in common."""

import shutil
import sys
from pathlib import Path

from inputs import Inputs
from results import Measure
from supervisor import Usage

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from support.relay import LOOPBACK, Link, Relay, free_port

__all__ = ["LOOPBACK", "PROGRAMS", "Link", "Relay", "empty_folder", "free_port", "link_note", "total"]

PROGRAMS = Path(__file__).resolve().parent / "programs"
BULK = 1 << 18  # More than any set-up message, and less than a full bucket's.


def empty_folder(inputs: Inputs, name: str) -> Path:
    folder = inputs.folder / name
    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir()
    return folder


def total(usages: list[Usage]) -> Measure:
    seconds = max(usage.ended for usage in usages) - min(usage.started for usage in usages)
    return Measure(seconds, sum(usage.cpu for usage in usages), [usage.peak_bytes for usage in usages])


def link_note(link: Link) -> str:
    busier = max(link.up, link.down, key=lambda lane: lane.carried)
    note = f"the busier direction carried {busier.carried / 1e6:.1f} of {link.carried / 1e6:.1f} MB"
    if (fullness := busier.fullness(BULK)) is not None:
        note += f", and was {fullness:.0%} full from its first burst of {BULK >> 10} KB or more to its last"
    return note
