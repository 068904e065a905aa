"""Progress and the invite's prompt, on a terminal and off it."""

import os
import select
import subprocess

from support.processes import COMMAND, PATIENCE, wait_until

from blindalign.cli import display


def test_a_log_gets_plain_lines_with_the_phase_the_amount_and_who_is_awaited(monkeypatch, capsys):
    monkeypatch.setattr(display, "LINE_SECONDS", 0.01)
    shown = display.Display()
    shown.phase("matching", 2000, "buckets")
    shown.advance(1500)
    shown.waiting_for(["telco", "shop"])
    with shown:
        wait_until(
            lambda: "Matching: 1,500 of 2,000 buckets (waiting for telco, shop)\n" in capsys.readouterr().err, "it"
        )


def test_a_terminal_gets_a_hidden_prompt_and_a_bar(parties):
    host = parties.host(parties.table("a", [1]), guests=["guest", "late"])
    invite = parties.invite_file("guest").read_text().strip()
    screen, terminal = os.openpty()
    seen = bytearray()

    def shows(text):
        while text.encode() not in seen:
            assert select.select([screen], [], [], PATIENCE)[0], seen
            seen.extend(os.read(screen, 65536))

    command = [*COMMAND, "join", parties.table("b", [1]), "--key", "id", "--out", parties.folder / "b.out.csv"]
    ends = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    guest = subprocess.Popen(command, **ends, start_new_session=True, env=os.environ | {"TERM": "xterm"})
    os.close(terminal)
    try:
        shows("Paste your invite")
        os.write(screen, f"{invite}\n".encode())
        shows("━")
        shows("Waiting for late")
        parties.join("late", parties.table("c", [1]))
        shows("Done: 1 key in common")
        assert (guest.wait(PATIENCE), host.finish()) == (0, 0)
    finally:
        guest.kill()
        os.close(screen)
    assert invite.encode() not in seen
    assert seen.rfind(b"\x1b[?25h") > seen.rfind(b"\x1b[?25l"), "the cursor stayed hidden"


def test_the_time_left_follows_from_the_pace_so_far(monkeypatch):
    now = [0.0]
    monkeypatch.setattr("blindalign.progress.time.perf_counter", lambda: now[0])
    shown = display.Display()
    shown.phase("training", 12, "passes")
    shown.advance(3)
    assert shown.status() == "Training: 3 of 12 passes"
    now[0] = 30.0
    assert shown.status() == "Training: 3 of 12 passes, about 1 min 30 s left"
