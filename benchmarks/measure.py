"""Wall time and peak memory of whole processes."""

import os
import pty
import subprocess
import threading
import time
from contextlib import suppress
from typing import NamedTuple

PATIENCE = 120  # seconds
_BUDGET = 3  # seconds of repeats for each command


class Cost(NamedTuple):
    seconds: float
    mebibytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.3f} s, {self.mebibytes:.0f} MiB"


def _drain(terminal: int) -> None:
    with suppress(OSError):
        while os.read(terminal, 1 << 16):
            pass
    os.close(terminal)


def _once(command: list[str], on_terminal: bool, statuses: tuple[int, ...]) -> Cost | None:
    # Installed packages have their bytecode, so this one may write its own.
    env = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}
    env |= {"COLUMNS": "120", "TERM": "xterm-256color"}
    output = subprocess.DEVNULL
    if on_terminal:
        reader, output = pty.openpty()
        threading.Thread(target=_drain, args=[reader]).start()
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=output, stderr=subprocess.DEVNULL, env=env)
    alarm = threading.Timer(PATIENCE, process.kill)
    alarm.start()
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    alarm.cancel()
    process.returncode = os.waitstatus_to_exitcode(status)
    if on_terminal:
        os.close(output)
    if seconds >= PATIENCE:
        return None
    if process.returncode not in statuses:
        raise RuntimeError(f"{' '.join(command)} exited with {process.returncode}")
    return Cost(seconds, usage.ru_maxrss / 1024)


def measure(
    *words: object, on_terminal: bool = False, statuses: tuple[int, ...] = (0,)
) -> Cost | None:
    """The fastest of 3 to 20 runs, or None if one outlasts our patience."""
    costs: list[Cost] = []
    while len(costs) < 3 or (len(costs) < 20 and sum(each.seconds for each in costs) < _BUDGET):
        cost = _once(list(map(str, words)), on_terminal, statuses)
        if cost is None:
            return None
        costs.append(cost)
    return min(costs)
