"""Runs `krait trace` on the scenarios of workloads/tracing.py, and reads what it wrote."""

import json
import signal
import subprocess
from collections import Counter

import cythons
import wheels
from harness import parse_truth
from profiles import Stack
from pythons import on
from support import KRAIT, WORKLOADS, wait_until

VERSIONS = ("3.13", "3.14", "3.14t", "3.15")
NEWEST_CYTHON, OLDEST_CYTHON = "3.3.2", "3.1.8"
MODULE = "shop.traced."
SCRIPT = WORKLOADS / "tracing.py"
STRIPPED = ("-O2", "-s", "-DCYTHON_TRACE_NOGIL=reports_nogil")

on_traceable = on(*VERSIONS)


def build(harness, python, cython=NEWEST_CYTHON, cflags=STRIPPED, greenlet=False):
    """Returns the environment in which tracing.py finds its module."""
    source = WORKLOADS / "traced.pyx"
    # Writing over a module would crash the process that has it loaded.
    if not (harness.directory / "shop").exists():
        cythons.build(python, source, harness.directory, module="shop.traced", cython=cython, cflags=cflags)
    sites = [wheels.site(python, "greenlet==3.5.6")] if greenlet else []
    return {"PYTHONPATH": ":".join(map(str, [harness.directory, *sites]))}


def short(name):
    return name.removeprefix(MODULE).rpartition("<locals>.")[2]


class Trace:
    """A `krait trace` whose probes are in place."""

    def __init__(self, harness, *options, wrapper=(), **popen):
        self.table, self.folded, self.counters = map(harness.new_path, (".json", ".folded", ".json"))
        outputs = ["-o", self.table, "-o", self.folded, "--stats", self.counters]
        self.child = harness.start(*wrapper, KRAIT, "trace", *outputs, *options, stderr=subprocess.PIPE, **popen)
        self.stderr = self.child.read_stderr_until("krait: tracing")

    def stop(self, status=0):
        self.child.send_signal(signal.SIGINT)
        return self.wait(status)

    def wait(self, status=0, may_lose=False):
        self.stdout = self.child.stdout.read()
        self.stderr += self.child.stderr.read()
        assert self.child.wait() == status, self.stderr
        self.truth = parse_truth(self.stdout)
        self.stats = json.loads(self.counters.read_text())
        self.whole = json.loads(self.table.read_text()) if self.table.exists() else {"functions": []}
        self.functions = {short(row["name"]): row for row in self.whole["functions"]}
        lines = self.folded.read_text().splitlines() if self.folded.exists() else []
        self.stacks = [Stack.parse(line) for line in lines]
        assert may_lose or self.stats["events_lost"] == 0
        return self

    def column(self, key):
        return {name: row[key] for name, row in self.functions.items() if name != "<module>" and row[key]}

    @property
    def paths(self):
        """Each stack as its short names, without the script's own frame and the module's import."""
        names = ([short(frame.name) for frame in stack.frames] for stack in self.stacks)
        return {" ".join(path).removeprefix("<module> ") for path in names if path[-1] != "<module>"}

    def callers(self, name):
        found = Counter()
        for caller in self.functions[name]["callers"]:
            found[short(caller["name"])] += caller["calls"]
        return found


def launch(harness, python, scenario, *options, status=0, **building):
    env = build(harness, python, **building)
    return Trace(harness, *options, "--", python, SCRIPT, scenario, env=env).wait(status)


def ask(server, expression):
    """Has the scenario `serves` evaluate an expression, and returns the result."""
    print(expression, file=server.stdin, flush=True)
    answer = server.stdout.readline()
    assert answer, (server.wait(), server.stderr.read())
    return parse_truth(answer)["result"]


def serve(harness, python, *options, wrapper=(), **environment):
    env = build(harness, python) | environment
    return harness.ready(*wrapper, python, *options, SCRIPT, "serves", env=env, stderr=subprocess.PIPE)


def end(server):
    """Ends the scenario `serves`, and checks that tracing changed neither its output nor its exit status."""
    assert server.communicate() == ("", "")
    assert server.returncode == 7


def wait_for(server, expression):
    wait_until(lambda: ask(server, expression))


def code_of_start(server):
    """Returns the machine code of the function that fires PY_START, which shows whether it has a uprobe."""
    return ask(server, "ctypes.string_at(ctypes.pythonapi._PyMonitoring_FirePyStartEvent, 64).hex()")
