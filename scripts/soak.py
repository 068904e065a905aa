"""Runs of real processes on loopback, each with a random mode, victim, phase and fault. Linux only.

What each run must satisfy is in tests/support/trials.py. The exit code is 1 if any run breaks it.
"""

import argparse
import random
import shutil
import sys
import tempfile
import traceback
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support.modes import MODES
from support.trials import FAULTS, Bench, Trial

BROKEN = "BROKEN"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", type=int, help="repeat the run with this number, given the same other options")
    parser.add_argument("--mode", action="append", choices=MODES, help="repeatable; default: all")
    parser.add_argument("--fault", action="append", choices=FAULTS, help="repeatable; default: all")
    parser.add_argument("--anywhere", action="store_true", help="strike only at random moments, not at steps")
    parser.add_argument("--parallel", type=int, default=8, help="runs at once; most of a run is waiting")
    parser.add_argument("--rows", type=int, default=60, help="of the smallest table")
    parser.add_argument("--timeout", type=float, default=3, help="the parties' --timeout")
    parser.add_argument("--cold", action="store_true", help="start a new interpreter for each party, and do not fork")
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    numbers = range(1, options.runs + 1) if options.only is None else [options.only]
    chances = {number: random.Random(f"{options.seed}/{number}") for number in numbers}
    modes = {number: chance.choice(options.mode or list(MODES)) for number, chance in chances.items()}
    with tempfile.TemporaryDirectory() as scratch:
        used = sorted(set(modes.values()))
        benches = {mode: Bench(MODES[mode], Path(scratch, mode), options.rows, options.cold) for mode in used}

        def run(number: int) -> dict[str, str]:
            chance, bench, folder = chances[number], benches[modes[number]], Path(scratch, str(number))
            victim = chance.choice(bench.mode.parties)
            fault = chance.choice(options.fault or FAULTS)
            phases = bench.phases(victim, fault)
            phase = "anywhere" if options.anywhere and "anywhere" in phases else chance.choice(phases)
            try:
                outcome, details = bench.run(Trial(victim, phase, fault, chance.random(), options.timeout), folder), ""
            except Exception as error:
                outcome, details = BROKEN, "\n" + "".join(traceback.format_exception_only(error))
            shutil.rmtree(folder)
            print(f"{number}: {modes[number]}, {fault} at {victim} ({phase}): {outcome}{details}", flush=True)
            role = "guest" if victim in bench.mode.guests else victim
            return {"mode": modes[number], "role": role, "phase": phase, "fault": fault, "outcome": outcome}

        with ThreadPoolExecutor(options.parallel) as pool:
            runs = list(pool.map(run, numbers))
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for facts in runs:
        for heading, value in facts.items():
            counts[heading][value] += 1
    for heading, values in counts.items():
        print(f"By {heading}: {', '.join(f'{value} {count}' for value, count in sorted(values.items()))}")
    broken = counts["outcome"][BROKEN]
    print(f"{len(runs)} runs, {broken} with a hang, a wrong exit, a wrong or partial output, a traceback or a leftover")
    return int(broken > 0)


if __name__ == "__main__":
    sys.exit(main())
