import contextlib
import os
import pty
import re
import subprocess

from driving import AGENT57, COIN, each_launch


@each_launch
def test_a_terminal_gets_a_live_view_and_its_cursor_back(shell, launch):
    terminal, other_end = pty.openpty()
    command = [AGENT57, "train", *COIN, "--launch", launch, "--run-dir", shell.run.path]
    command += ["--minutes", "60"]  # So short a run may end before its pace is known.
    environment = shell.environment | {"TERM": "xterm", "COLUMNS": "100"}
    with subprocess.Popen(command, stdout=other_end, env=environment) as process:
        os.close(other_end)
        shown = b""
        with contextlib.suppress(OSError):  # Linux's way to say that the terminal has closed.
            while data := os.read(terminal, 4096):
                shown += data
    os.close(terminal)
    assert process.returncode == 0
    assert b"\x1b[1A" in shown  # It redraws in place.
    assert shown.rfind(b"\x1b[?25h") > shown.rfind(b"\x1b[?25l")
    text = re.sub(r"\x1b\[[\d;?]*\w", "", shown.decode())
    for label in (r"steps +2,00\d", "evaluation", "bottleneck", "time left", "progress.*100%"):
        assert re.search(label, text), text
    assert "<svg" in (shell.run.path / "report.html").read_text()
