"""Odd names reach every output as the same sanitized text, with krait in the C locale.

test_names.py and test_formats.py have the folded, table, pprof and HTML files, and test_top.py the live view.
"""

import json
import re

import libraries
import pytest
from agents import Agent
from pythons import on
from receivers import NO_PROXY, SERVICE, both_protocols
from support import wait_until
from traces import Trace

C_LOCALE = {"LC_ALL": "C"}
RAW = b"a;b\n\"'</script>\x1b[2J\xff"
# Python holds the last byte as a surrogate.
IN_PYTHON = r"""a;b\x0a"'</script>\x1b[2J\udcff"""
AS_BYTES = r"""a;b\x0a"'</script>\x1b[2J\xff"""
CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f]")

SOURCE = f"""
import threading, truth
name = threading.main_thread().name = {RAW!r}.decode(errors="surrogateescape")
def work():
    truth.tell("ready", 0)
    while True: truth.burn(1)
work.__code__ = work.__code__.replace(co_name=name, co_qualname=name)
work()
"""


@pytest.fixture
def odd(harness, python):
    """A busy process whose function, thread, service and script have that name, the script without the `/`."""
    script = bytes(harness.directory) + b"/" + RAW.replace(b"/", b"")
    with open(script, "w") as file:
        file.write(SOURCE)
    return harness.ready(python, script, env={"OTEL_SERVICE_NAME": RAW.decode(errors="surrogateescape")})


def test_the_timelines(harness, odd):
    outputs = ["-o", "p.speedscope.json", "-o", "p.trace.json"]
    harness.attach("-p", odd.pid, "-d", 0.3, "--no-native", *outputs, env=C_LOCALE).wait()
    speedscope = json.loads((harness.directory / "p.speedscope.json").read_bytes().decode())
    assert IN_PYTHON in {frame["name"] for frame in speedscope["shared"]["frames"]}
    assert IN_PYTHON in speedscope["profiles"][0]["name"]
    events = json.loads((harness.directory / "p.trace.json").read_bytes().decode())["traceEvents"]
    assert IN_PYTHON in {event["name"] for event in events}
    assert any(IN_PYTHON in event["args"]["name"] for event in events if event["name"] == "thread_name")


def test_dump_and_ps(harness, odd):
    script = AS_BYTES.replace("/", "")
    (process,) = json.loads(harness.krait("dump", "--json", "-p", odd.pid, env=C_LOCALE).stdout)["processes"]
    (thread,) = process["threads"]
    assert (process["process"].partition(" ")[2], thread["name"]) == (script, IN_PYTHON)
    assert IN_PYTHON in {frame["name"] for frame in thread["frames"]}

    dump, ps = (harness.krait(command, "-p", odd.pid, env=C_LOCALE).stdout for command in ("dump", "ps"))
    assert f"\n    {IN_PYTHON} (" in dump
    assert ps.endswith(f" {script}\n")
    assert not CONTROLS.search(dump + ps)


@both_protocols
def test_what_is_pushed(harness, receiver, odd, protocol):
    agent = Agent(harness, "-p", odd.pid, "--no-native", f"--{protocol}", receiver.url, env=C_LOCALE | NO_PROXY)
    wait_until(lambda: any("burn" in stack for stack in receiver.stacks()))
    agent.stop()
    assert {stack[2] for stack in receiver.stacks() if "burn" in stack} == {IN_PYTHON}
    assert {profile["labels"][SERVICE[protocol]] for profile in receiver.profiles()} == {AS_BYTES}


def test_a_native_symbol_and_its_library(harness, python):
    placeholder = "x" * len(RAW)
    library = libraries.build(harness, f"-Dhidden_work={placeholder}", f"-Wl,-soname,{placeholder}")
    library.write_bytes(library.read_bytes().replace(placeholder.encode(), RAW))
    child = libraries.start(harness, python, library, "spin")
    recording = harness.attach("-p", child.pid, "-o", "p.txt", env=C_LOCALE)
    child.go()
    profile = recording.wait(child.truth())
    table = (harness.directory / "p.txt").read_bytes().decode()
    assert f" {AS_BYTES} (" in table
    assert profile.cpu_seconds(AS_BYTES.replace(";", r"\x3b")) == profile.about(profile.truth["spin"])
    assert not CONTROLS.search(table + profile.stderr + profile.folded)


@on("3.13")
def test_the_tables_of_a_trace(harness, python):
    source = f"""
import ctypes
api, states = ctypes.pythonapi, (ctypes.c_uint8 * 4)()
api.PyCode_NewEmpty.restype = ctypes.py_object
name = {RAW!r}.decode(errors="surrogateescape")
code = ctypes.py_object(api.PyCode_NewEmpty(b"odd.pyx", b"odd", 1).replace(co_name=name, co_qualname=name))
api._PyMonitoring_FirePyStartEvent(states, code, 0)
api._PyMonitoring_FirePyReturnEvent(ctypes.byref(states, 2), code, 0, ctypes.py_object(None))
"""
    trace = Trace(harness, "-o", "p.txt", "--", python, "-c", source, env=C_LOCALE).wait()
    assert trace.column("calls") == {IN_PYTHON: 1}
    table = (harness.directory / "p.txt").read_bytes().decode()
    assert f" {IN_PYTHON} (odd.pyx:1)" in table
    assert not CONTROLS.search(table + trace.stderr)
