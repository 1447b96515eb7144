"""`krait top`, under tmux and as plain text."""

import fcntl
import os
import re
import select
import signal
import subprocess
from itertools import takewhile
from statistics import median

import pytest
import pythons
import sanitizers
from bounds import Interference, about, about_share
from harness import only_child, parse_truth
from pytest import approx
from support import KRAIT, WORKLOADS, every, wait_until
from terminals import Terminal, figures

pytestmark = pytest.mark.python_only


@pytest.fixture
def terminal(harness):
    return Terminal(harness)


def start(harness, python, task, service="shop"):
    return harness.ready(python, WORKLOADS / "tasks.py", task, env={"OTEL_SERVICE_NAME": service})


def switch(child, task):
    child.stdin.write(task)
    child.go()


def has_seconds(name, seconds):
    """Whether the total time of the function is at least that."""
    return lambda text: (row := re.search(rf"([\d.]+)s  {name}", text)) and float(row[1]) >= seconds


def test_functions_with_their_callers_and_callees(harness, python, terminal):
    terminal.top("-p", start(harness, python, "serve").pid)
    terminal.wait_until(has_seconds("serve", 0.5))
    terminal.press("p")
    text = terminal.wait_for("PAUSED")
    assert re.search(r"FUNCTION, by self\n.*  count \(tasks.py\)", text)
    assert figures(text, "count")["SELF"] == approx(figures(text, "shop")["CPU"], rel=0.1)
    assert figures(text, "render")["TOTAL"] / figures(text, "serve")["TOTAL"] == about_share(0.75, samples=500)

    terminal.press("Enter")
    callers = terminal.wait_for(r"^Callers\n.*  render .*\n.*  parse .*\nLines\n.*count \(tasks.py:\d+\)")
    assert figures(callers, "parse")["TOTAL"] == approx(figures(text, "parse")["TOTAL"], rel=0.1)
    terminal.press("Down", "Enter")
    terminal.wait_for(r"FUNCTION\n.*  render .*\nCallers\n.*  serve .*\nCallees\n.*  count ")
    terminal.press("Left", "BSpace")
    assert terminal.wait_for("by self") == text

    terminal.press("s")
    # If all of the time is in count(), it ties with its callers, so any of them may come first.
    rows = terminal.wait_for("by total").splitlines()
    totals = [float(row.split()[1]) for row in rows if "(tasks.py)" in row]
    assert len(totals) >= 5 and totals == sorted(totals, reverse=True)
    terminal.type("/REND\n")
    assert figures(terminal.wait_for(r'with "REND".*\n.*  render'), "count") is None
    terminal.press("l")
    terminal.wait_for(r"LINE with.*(\n.*  render \(tasks.py:\d+\)){3}")
    terminal.press("?")
    terminal.wait_for("write a flame graph")
    terminal.press("q", "q")
    assert terminal.wait_for_shell() == 0


def test_services_processes_and_their_share_of_the_gil(harness, python, terminal):
    shop = [start(harness, python, "serve"), start(harness, python, "squeeze")]
    other = start(harness, python, "nap", service="other")
    terminal.top("-p", f"{shop[0].pid},{shop[1].pid},{other.pid}")
    terminal.wait_until(has_seconds("squeeze", 0.2))
    text = terminal.wait_until(has_seconds("serve", 0.2))
    serving, squeezing = (figures(text, rf" *{child.pid} +python\S+ tasks.py") for child in shop)
    assert serving["GIL"] > 0.9 * serving["CPU"]
    assert squeezing["GIL"] < 0.1 * squeezing["CPU"]
    assert figures(text, "shop")["CPU"] == approx(serving["CPU"] + squeezing["CPU"], abs=0.2)

    terminal.press("Tab")
    terminal.type(f"/{shop[1].pid}\n")
    terminal.press("End")
    text = terminal.wait_for(f"FUNCTION in shop, pid {shop[1].pid}")
    assert figures(text, "squeeze") and not figures(text, "serve")
    terminal.press("Escape")
    terminal.wait_for(rf"SERVICE *\n(.*\n)+.* {shop[0].pid} ")
    terminal.press("Escape")
    terminal.wait_for(r"FUNCTION, by self(.*\n)+.*  serve")


def test_saves_what_is_chosen_for_the_sudo_user_and_never_overwrites(harness, python, terminal):
    pids = [start(harness, python, "serve").pid, start(harness, python, "squeeze", service="other").pid]
    terminal.top("-p", f"{pids[0]},{pids[1]}", before="SUDO_UID=4321 SUDO_GID=4321")
    terminal.wait_for(r"(?s)(?=.*  serve \()(?=.*  squeeze \()")
    terminal.type("w\t/other\njw")
    wait_until(lambda: len(list(harness.directory.glob("krait-*.html"))) == 2, terminal.text)
    name = re.search(r"wrote +(\S+)$", terminal.wait_for(r"(?s)FUNCTION in other.*wrote"), re.MULTILINE)[1]
    terminal.press("q")
    assert terminal.wait_for_shell() == 0
    assert name in terminal.text()
    for path in harness.directory.glob("krait-*.html"):
        assert path.stat().st_uid == 4321
        assert '"squeeze"' in path.read_text()
        assert ('"serve"' in path.read_text()) == (path.name != name)


def test_reset_forgets_and_the_figures_outlast_the_target(harness, python, terminal):
    child = start(harness, python, "serve")
    terminal.top("-p", child.pid)
    terminal.wait_for("  serve")
    switch(child, "squeeze")
    terminal.wait_for("  squeeze")
    terminal.press("r")
    terminal.wait_until(lambda text: "  squeeze" in text and "  serve" not in text)
    child.go()
    text = terminal.wait_for(r"ENDED  all [\d.]+s of CPU")
    assert "  squeeze" in text and "  serve" not in text
    os.kill(terminal.krait_pid(), signal.SIGTERM)
    assert terminal.wait_for_shell() == 0


SEGMENTATION_FAULT = pytest.param(signal.SIGSEGV, 139, marks=sanitizers.rule_out("SIGSEGV is theirs to report"))


@pytest.mark.parametrize(
    ("ending", "status"), [("C-c", 0), (signal.SIGHUP, 0), SEGMENTATION_FAULT, (signal.SIGABRT, 134), ("C-\\", 131)]
)
def test_the_terminal_is_restored(harness, python, terminal, ending, status):
    terminal.top("-p", start(harness, python, "nap").pid, before="ulimit -c 0;")
    terminal.wait_for("SERVICE")
    assert terminal.state() != terminal.first_state
    if isinstance(ending, str):
        terminal.press(ending)
    else:
        os.kill(terminal.krait_pid(), ending)
    assert terminal.wait_for_shell() == status


def test_the_terminal_is_restored_from_the_background(harness, python, terminal):
    terminal.top("-p", start(harness, python, "nap").pid, before="""sh -c '"$@"; exit' script""")
    terminal.wait_for("SERVICE")
    script = terminal.krait_pid()
    krait = only_child(script)
    os.kill(script, signal.SIGKILL)
    terminal.wait_for(r"ready\$")
    os.kill(krait, signal.SIGTERM)
    wait_until(lambda: terminal.state() == terminal.first_state, terminal.text)


def test_an_error_is_left_on_the_terminal(terminal):
    terminal.top("--", "no-such-program")
    terminal.wait_for("cannot run no-such-program")
    assert terminal.wait_for_shell() == 1


def test_ends_with_its_terminal(harness, python, terminal):
    terminal.top("-p", start(harness, python, "nap").pid, before="trap '' HUP;")
    terminal.wait_for("SERVICE")
    process = os.pidfd_open(terminal.krait_pid())
    terminal.tmux("kill-server")
    wait_until(lambda: select.select([process], [], [], 0)[0])
    os.close(process)


def test_odd_names_tiny_sizes_and_job_control(harness, python, terminal):
    terminal.top("-p", start(harness, python, "odd", service="\x1b]2;stolen\x07").pid)
    names = r"(?s)(?=.*  函数e\u0301🐍 \(tasks)(?=.*  \\x1b\[2J\\x1b\]2;stolen\\x07\\u202e \(tasks)(?=.*  宽+ ?>$)"
    terminal.wait_for(names)
    for width, height in [(1, 1), (2, 3), (200, 2), (7, 40)]:
        terminal.resize(width, height)
        terminal.press("Enter", "Tab", "End", "Home", "Tab", "?", "NPage", "x", "Left")
    terminal.resize(41, 12)
    terminal.wait_for(r"\Akrait top.*\n(.*\n)+.*  宽+ ?>\n(.*\n)*\? help.*\n\Z")
    terminal.resize(120, 30)

    terminal.press("C-z")
    assert terminal.wait_for_shell() == 128 + signal.SIGTSTP
    terminal.run("bg")
    assert terminal.wait_for_shell() == 0
    terminal.run("fg")
    terminal.wait_for(names)
    terminal.press("q")
    assert terminal.wait_for_shell() == 0


def test_an_ascii_locale_gets_ascii(harness, python, terminal):
    terminal.top("-p", start(harness, python, "odd").pid, before="LC_ALL=C")
    assert terminal.wait_for(r"  \\u51fd\\u6570e\\u0301\\U0001f40d \(tasks").isascii()


NOISY = r"""
import sys
print("stdin", repr(sys.stdin.read()))
for i in range(3000):
    print("\x1b[31mnoise\x1b[0m\x1b[2J", i, file=(sys.stdout, sys.stderr)[i % 2])
print("last", repr(sys.stdin.read()))
sys.exit(7)
"""


def test_a_command_gets_neither_the_screen_nor_the_keys(harness, python, terminal):
    (harness.directory / "noisy.py").write_text(NOISY)
    terminal.top("--", python, "noisy.py")
    assert "noise" not in terminal.wait_for("ENDED")
    terminal.press("o")
    terminal.wait_for(r"^noise\\x1b\[2J 2999\nlast ''$")
    terminal.press("o", "q")
    assert terminal.wait_for_shell() == 7
    text = terminal.tmux("capture-pane", "-p", "-S", "-")
    assert "2002 earlier lines of output are left out" in text
    assert "noise\\x1b[2J 2999" in text


def test_redirections_reach_the_command(harness, python, terminal):
    terminal.top("--", python, "-c", "print(input())", before="echo hello |", after="2>log")
    terminal.wait_for("ENDED")
    terminal.press("q")
    assert terminal.wait_for_shell() == 0
    assert (harness.directory / "log").read_text() == "hello\n"


def test_a_duration_leaves_the_figures(harness, python, terminal):
    terminal.top("-d", "300ms", "-p", start(harness, python, "serve").pid)
    terminal.wait_for(r"ENDED  all [\d.]+s of CPU(.*\n)+.*  serve (.*\n)+ready\$")
    assert terminal.wait_for_shell() == 0


@pytest.mark.parametrize("name", ["dumb", "no-such-terminal"])
def test_a_poor_terminal_gets_text(harness, python, terminal, name):
    terminal.top("-p", start(harness, python, "serve").pid, before=f"TERM={name}")
    terminal.wait_for(r"^\d{4}-.*  last [\d.]+s of CPU")
    assert terminal.state() == terminal.first_state


def last_report(harness, *options):
    result = harness.krait("top", "-F", 999, "-i", "200ms", "-d", "700ms", *options)
    assert (result.returncode, result.stderr) == (0, "")
    *periodic, last = result.stdout.strip().split("\n\n")
    assert periodic and every(" last " in report for report in periodic)
    assert "ENDED  all " in last
    return last


def test_text_agrees_with_the_cpu_time_used(harness, python):
    program = "from truth import spin; spin('work', 0.5)"
    interference = Interference()
    result = harness.krait("top", "--no-native", "-F", 999, "--", python, "-c", program)
    spin = parse_truth(result.stderr)["work"]
    last = result.stdout.strip().split("\n\n")[-1]
    span = float(re.search(r"all ([\d.]+)s", last)[1])
    seconds = float(re.search(r"([\d.]+)s  burn", last)[1])
    assert seconds == about(spin["cpu"], 1 / 999, slices=spin["slices"], stolen=interference.stolen_seconds())
    # The span is rounded to a tenth of a second, and the time to a hundredth.
    assert seconds / (figures(last, "burn")["TOTAL"] / 100) == approx(span, abs=0.05 + 0.02 * span)


def test_native_functions_and_threads(harness, python):
    child = start(harness, python, "squeeze")
    last = last_report(harness, "-p", child.pid, "--native", "--sort", "total", "--by", "thread")
    assert figures(last, r"deflate \(libz")["TOTAL"] > 0.8 * figures(last, "squeeze")["TOTAL"]
    assert re.search(rf"{child.pid}  shop\n.* {child.pid}    \S", last)


@pythons.on("3.14t")
def test_a_free_threaded_build_has_no_gil(harness, python):
    shop = figures(last_report(harness, "--no-native", "-p", start(harness, python, "serve").pid), "shop")
    assert shop["CPU"] > 0 and shop["GIL"] is None


def test_only_with_the_gil(harness, python):
    pids = f"{start(harness, python, 'serve').pid},{start(harness, python, 'squeeze').pid}"
    last = last_report(harness, "--no-native", "--gil", "-p", pids)
    assert "Lost" not in last and "CPU%" not in last
    assert 0 < int(re.search(r"with the GIL \((\d+)% of the whole\)", last)[1]) < 100
    assert (figures(last, "squeeze") or {"TOTAL": 0})["TOTAL"] < 0.1 * figures(last, "serve")["TOTAL"]


@pytest.mark.parametrize(("mode", "column"), [("wall", "WALL"), ("off-cpu", "WAIT")])
def test_each_interval_has_its_waiting(harness, python, mode, column):
    child = start(harness, python, "nap")
    top = harness.start(KRAIT, "top", "--no-native", "--mode", mode, "-i", "250ms", "-p", child.pid)
    reports = ["".join(takewhile(str.strip, top.stdout)) for _ in range(3)]
    assert median(figures(report, "shop")[column] for report in reports) == approx(100, abs=8)
    assert median(figures(report, "nap")["SELF"] for report in reports) == approx(100, abs=8)


@pythons.on("2.7")
def test_an_unsupported_interpreter_is_a_loss_with_its_reason(harness, python):
    last = harness.krait("top", "--no-native", "-d", "700ms", "--", python, WORKLOADS / "forever.py").stdout
    assert re.search(r"Lost so far: \d+ samples \(mostly: in an unsupported interpreter\)", last)


def test_a_reader_that_does_not_read_cannot_keep_it_alive(harness, python):
    reading, writing = os.pipe()
    os.write(writing, bytes(fcntl.fcntl(writing, fcntl.F_GETPIPE_SZ)))
    program = "import sys; print('running', flush=True); sys.stdin.read()"
    top = harness.start(
        KRAIT, "top", "--no-native", "--", python, "-c", program, stdout=writing, stderr=subprocess.PIPE
    )
    assert top.stderr.readline() == "running\n"
    top.terminate()
    assert top.wait() == 0
    os.close(reading)
    os.close(writing)


def test_a_closed_pipe_ends_it_quietly_and_a_full_disk_does_not(harness, python):
    command = [KRAIT, "top", "--no-native", "-i", "100ms", "-p", start(harness, python, "nap").pid]
    top = harness.start(*command, stderr=subprocess.PIPE)
    assert " last " in top.stdout.readline()
    top.stdout.close()
    assert (top.wait(), top.stderr.read()) == (0, "")
    with open("/dev/full", "w") as full:
        result = harness.krait(*command[1:], stdout=full)
    assert (result.returncode, result.stderr) == (1, "krait: cannot write to stdout: No space left on device\n")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--sort", "size"], "cannot sort by 'size'"),
        (["-i", "1ms"], "--interval 1ms is too short"),
        (["--native", "--no-native"], "exclude each other"),
        (["--lines", "--no-lines"], "exclude each other"),
    ],
)
def test_wrong_calls(harness, options, cause):
    result = harness.krait("top", *options, "--", "true")
    assert result.returncode == 2 and cause in result.stderr
