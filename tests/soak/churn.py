"""usage: churn.py NAME SECONDS PROCESSES CODES FILES

A process that lives through the soak, and spreads that many processes, code objects and executable files evenly over
that time. Nothing that it makes has a name that was used before.
"""

from __future__ import annotations

import math
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

import job
import plugins

DEPTH = 900
FILES_AT_ONCE = 40


def burn(_: str) -> None:
    job.burn()


def burn_in_thread(name: str) -> None:
    thread = threading.Thread(target=job.burn, name=name)
    thread.start()
    thread.join()


def burn_in_library(name: str) -> None:
    with plugins.own_copy(name) as library:
        library.plugin_spin(2 * job.BRIEF)


def burn_in_libm() -> None:
    """Keeps libm in use. Otherwise it is sampled only by chance, and its 3 MiB of DWARF make the memory vary."""
    for _ in range(100_000):
        math.sin(1e22)


def be_killed(_: str) -> None:
    job.burn()
    os.kill(os.getpid(), signal.SIGKILL)


def become_script(name: str) -> None:
    os.execv(sys.executable, [sys.executable, "-IS", f"{name}.py"])


def become_script_through_shell(name: str) -> None:
    os.execv("/bin/sh", ["sh", "-c", 'exec "$0" -IS "$1"', sys.executable, f"{name}.py"])


Life = Callable[[str], None]
SCRIPTS: list[Life] = [become_script, become_script, become_script, become_script_through_shell]
LIVES: list[Life] = [*[burn] * 11, *[burn_in_thread] * 3, burn_in_library, be_killed, *SCRIPTS]


def make_process(name: str, number: int) -> None:
    life = LIVES[number % len(LIVES)]
    name = f"job_{name}_{number}"
    script = Path(f"{name}.py")
    if life in SCRIPTS:
        shutil.copy(job.__file__, script)
    if not (child := os.fork()):
        life(name)
        os._exit(0)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status != (-signal.SIGKILL if life is be_killed else 0):
        sys.exit(f"{name} ended with {status}")
    script.unlink(missing_ok=True)
    # What ends with a child must also not pile up in a process that lives on.
    if number % (2 * len(LIVES)) == 0:
        burn_in_library(f"{name}_parent")
        burn_in_libm()
    if number % 5 == 0:
        burn_in_thread(f"{name}_parent")


def link(rest: list[Any]) -> None:
    rest.pop()(rest)


def end_of_links(_: list[Any]) -> None:
    job.burn()


def make_stack(name: str, number: int) -> None:
    """Its functions are freed afterwards, so the next ones take their addresses. Later names are no longer."""
    fields = ["co_name", "co_qualname"] if sys.version_info >= (3, 11) else ["co_name"]
    changes: list[dict[str, Any]] = [dict.fromkeys(fields, f"fresh_{name}_{number:04}_{i}") for i in range(DEPTH)]
    links = [types.FunctionType(link.__code__.replace(**change), globals()) for change in changes]
    link([end_of_links, *reversed(links)])


def make_files(name: str, number: int) -> None:
    paths = [shutil.copy("plugin.so", f"file_{name}_{number}_{i}") for i in range(FILES_AT_ONCE)]
    subprocess.run(["./plugin", *paths], check=True)
    for path in paths:
        os.unlink(path)


def main() -> None:
    name = sys.argv[1]
    seconds, processes, codes, files = map(float, sys.argv[2:])
    counts = {make_process: processes, make_stack: codes / DEPTH, make_files: files / FILES_AT_ONCE}
    plan = [(number / count * seconds, make, number) for make, count in counts.items() for number in range(int(count))]
    began = time.monotonic()
    for due, make, number in sorted(plan, key=lambda step: step[0]):
        time.sleep(max(began + due - time.monotonic(), 0))
        make(name, number)


if __name__ == "__main__":
    main()
