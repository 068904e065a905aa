"""A sample of the soak: every role, phase and fault at least once, with real processes."""

import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest
from support.modes import MODES, OUT
from support.relay import Link
from support.stage import Stage
from support.trials import FAULTS, PHASES, Bench, Trial

SAMPLE = [
    ("vole", "host", "writing", "full", "stopped"),
    ("vole", "telco", "lobby", "kill", "came back"),
    ("vole-three", "shop", "lobby", "reset", "came back"),
    ("vole-three", "shop", "writing", "stall", "stopped"),
    ("vole", "host", "commit", "freeze", "stopped"),
    ("vole", "telco", "rename", "kill", "finished"),
    ("vole", "host", "anywhere", "sigterm", None),
    ("vole-three", "shop", "protocol", "kill", "stopped"),
    ("rsa", "telco", "protocol", "sigint", "stopped"),
    ("ecdh", "host", "roster", "kill", "stopped"),
    ("bloom", "coordinator", "protocol", "sigterm", "stopped"),
    ("pairwise", "telco", "commit", "cut", "stopped"),
    ("count", "telco", "protocol", "drop", "stopped"),
    ("prepared", "host", "protocol", "kill", "stopped"),
    ("passes", "host", "protocol", "reset", "stopped"),
    ("by-column", "telco", "protocol", "kill", "stopped"),
    ("training", "shop", "protocol", "freeze", "stopped"),
]


@pytest.fixture(scope="module")
def bench_of(tmp_path_factory):
    return cache(lambda mode: Bench(MODES[mode], tmp_path_factory.mktemp(mode)))


@pytest.mark.parametrize("mode,victim,phase,fault,outcome", SAMPLE)
def test_a_fault_leaves_no_hang_wrong_file_or_leftover(bench_of, tmp_path, mode, victim, phase, fault, outcome):
    # Only a silent fault has to wait for --timeout.
    trial = Trial(victim, phase, fault, timeout=3 if fault in ("freeze", "drop", "stall") else 20)
    assert outcome in (bench_of(mode).run(trial, tmp_path / "run"), None)


def test_the_sample_has_every_phase_and_fault():
    assert {row[2] for row in SAMPLE} == set(PHASES) and {row[3] for row in SAMPLE} == set(FAULTS)


def test_a_trial_notices_a_leftover_and_a_wrong_output(tmp_path):
    bench, trial = Bench(MODES["vole"], tmp_path), Trial("telco", "rename", "kill", timeout=20)
    (tmp_path / "inputs" / "host" / ".partial").touch()
    with pytest.raises(AssertionError, match="leftover at host"):
        bench.run(trial, tmp_path / "first")
    (tmp_path / "clean" / "host" / OUT).write_text("id,amount,label\n")
    with pytest.raises(AssertionError, match="wrong or partial"):
        bench.run(trial, tmp_path / "second")


def test_a_whole_run_survives_a_slow_link_with_a_short_timeout(bench_of, tmp_path):
    bench_of("vole")  # Compiles the kernels.
    mode = MODES["vole"]
    mode.write_tables(tmp_path, 10_000)
    with Stage(mode, tmp_path, timeout=3, link=Link(bits_per_second=1e6, round_trip=0.3)) as stage:
        stage.start_all()
        stage.finish()
        assert [party.code for party in stage.parties.values()] == [0, 0], stage.transcript()
    mode.check_result(tmp_path)


def test_the_soak_script_prints_its_counts():
    script = Path(__file__).parents[2] / "scripts" / "soak.py"
    words = ["--runs", "1", "--mode", "vole", "--fault", "sigint", "--timeout", "20"]
    soak = subprocess.run([sys.executable, script, *words], capture_output=True, text=True)
    assert soak.returncode == 0 and "By fault: sigint 1\n" in soak.stdout, soak.stdout + soak.stderr
