"""The CPU time that the kernel charged equals the samples and the losses, and a real difference is named."""

import json

import pytest
from agents import Agent
from harness import parse_truth
from support import WORKLOADS, compile_c, every

EXIT = "[process exit]"
SPIN = "import truth; truth.spin('work', 0.3)"
SHELL_WORK = "i=0; while [ $i -lt 300000 ]; do i=$((i + 1)); done"


def used(profile):
    return profile.stats["cpu_used_ns"] / 1e9


def check_balance(profile, python_seconds):
    """`python_seconds` is what the workload measured, which leaves out the interpreter's start and end."""
    assert python_seconds - 0.02 < used(profile) < python_seconds + 0.15
    assert profile.stats["ticks_on_targets"] * profile.period == profile.about(used(profile))


def test_what_a_shell_used_before_it_became_python_is_left_out(harness, python):
    profile = harness.record("sh", "-c", f'{SHELL_WORK}; exec "$0" -c "$1"', python, SPIN)
    check_balance(profile, profile.truth["work"]["cpu"])


def test_python_that_becomes_a_shell_and_python_again_counts_only_as_python(harness, python):
    script = f'{SHELL_WORK}; exec "$0" -c "$1"'
    first = "import os, sys, truth; truth.spin('first', 0.2); os.execv('/bin/sh', sys.argv[1:])"
    profile = harness.record(python, "-c", first, "sh", "-c", script, python, SPIN)
    check_balance(profile, profile.truth["first"]["cpu"] + profile.truth["work"]["cpu"])


def test_python_counts_until_it_becomes_a_shell_even_if_no_tick_finds_it(harness, python):
    source = "import os, sys, truth; truth.wait_for_go(); truth.spin('work', 0.1); os.execvp('sh', sys.argv[1:])"
    child = harness.ready(python, "-c", source, "sh", "-c", SHELL_WORK)
    recording = harness.attach("-p", child.pid, "-F", 1)
    child.go()
    truth = child.truth()
    recording.child.communicate()
    assert json.loads(recording.stats.read_text())["cpu_used_ns"] / 1e9 == pytest.approx(truth["work"]["cpu"], abs=0.02)


def test_threads_that_worked_before_their_program_loaded_python_count_from_then(harness, python):
    program = compile_c("late_python.c", harness.directory / "late_python", "-pthread")
    profile = harness.record(program, python.library, SPIN)
    check_balance(profile, profile.truth["work"]["cpu"])


def test_what_a_process_used_before_krait_attached_is_left_out(harness, python):
    child = harness.ready(python, "-c", f"import truth; truth.burn(0.3); truth.wait_for_go(); {SPIN}")
    profile = harness.record_when_ready(child)
    check_balance(profile, profile.truth["work"]["cpu"])


def test_a_process_counts_only_while_it_is_in_the_cgroup(harness, python, cgroup):
    source = f"""
import truth
def move(group):
    with open(group + "/cgroup.procs", "w") as members: members.write("0")
truth.wait_for_go()
for turn in "first", "second":
    truth.burn(0.2); move("{cgroup}"); truth.spin(turn, 0.2); move("{cgroup.parent}")
truth.burn(0.2)
"""
    child = harness.ready(python, "-c", source)
    recording = harness.attach("--cgroup", cgroup)
    child.go()
    profile = recording.stop(child.truth())
    check_balance(profile, profile.truth["first"]["cpu"] + profile.truth["second"]["cpu"])


def test_the_agent_does_not_take_threads_that_sleep_after_a_tick_for_stolen_time(harness, python):
    """The CPU time that a thread uses after its last tick is counted only when krait iterates over the tasks."""
    source = """
import threading, time, truth
truth.wait_for_go()
for _ in range(600):
    done = threading.Event()
    threading.Thread(target=lambda: (truth.burn(0.002), done.set(), time.sleep(600)), daemon=True).start()
    done.wait()
truth.tell("done", True); input()
"""
    child = harness.ready(python, "-c", source)
    agent = Agent(harness, "-F", 199, "-p", child.pid)
    child.go()
    assert parse_truth(child.stdout.readline())["done"]
    metrics = agent.wait_for_more("windows", 2)
    assert metrics["samples"] > 150
    assert metrics["cpu_stolen_seconds"] == metrics["ticks_skipped"] == 0


def test_ticks_that_the_kernel_leaves_out_are_named(harness, python):
    profile = harness.record_when_ready(harness.ready(python, WORKLOADS / "map_reader.py"))
    ticks, skipped = profile.stats["ticks_on_targets"], profile.stats["ticks_skipped"]
    assert skipped > 0
    assert (ticks + skipped) * profile.period == profile.about(profile.truth["used"])
    assert f"lost    {skipped * profile.period:.2f} s: ticks that the kernel left out" in profile.stderr
    assert "lost    none" not in profile.stderr


def test_the_agent_counts_ticks_that_the_kernel_leaves_out(harness, python):
    child = harness.ready(python, WORKLOADS / "map_reader.py")
    agent = Agent(harness, "-p", child.pid, "-p", harness.start("cat").pid)
    child.go()
    child.truth()
    metrics = agent.wait_for_more("windows", 2)
    assert 0 < metrics["ticks_skipped"] < 499 * metrics["cpu_used_seconds"]


def test_the_teardown_of_short_forks_is_under_its_marker(harness, python):
    source = """
import os, resource, time, truth
big = b"x" * 200_000_000
truth.wait_for_go()
reader, writer = os.pipe()
before_exit = 0
for _ in range(100):
    if not os.fork():
        truth.burn(0.007); os.write(writer, repr(time.process_time()).encode()); os._exit(0)
    os.wait(); before_exit += float(os.read(reader, 100))
truth.tell("exits", sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before_exit); input()
"""
    child = harness.ready(python, "-c", source)
    recording = harness.attach("-p", child.pid, "--by", "pid")
    child.go()
    profile = recording.stop(parse_truth(child.stdout.readline()))
    exits = profile.containing(EXIT)
    assert profile.seconds(exits) == profile.about(profile.truth["exits"], pieces=100)
    assert {(stack.process, stack.all_names[0]) for stack in exits} == {(f"{python.path.name} -c", EXIT)}
    assert every(name.endswith("_[k]") for stack in exits for name in stack.all_names[1:])
    profile.check_share([stack for stack in exits if "do_exit_[k]" in stack.all_names], exits, at_least=0.95)
    assert profile.stats["processes"] == len({stack.groups for stack in profile.stacks}) > 90
    assert profile.stats["samples"] * profile.period == profile.about(used(profile))


def test_the_memory_that_an_exec_frees_is_the_old_programs_exit(harness, python):
    source = """
import os, truth
big = b"x" * 200_000_000
truth.wait_for_go()
for _ in range(50): os.wait() if os.fork() else os.execv("/bin/true", ["true"])
"""
    profile = harness.record_when_ready(harness.ready(python, "-c", source))
    assert profile.processes == {f"{python.path.name} -c"}
    freeing = [stack for stack in profile.containing("exit_mmap_[k]") if "do_exit_[k]" not in stack.all_names]
    assert {stack.all_names[0] for stack in freeing} == {EXIT}


def test_the_end_of_a_thread_is_not_the_exit_of_its_process(harness, python):
    source = """
import threading, truth
truth.wait_for_go()
for _ in range(3000): thread = threading.Thread(); thread.start(); thread.join()
truth.tell("done", True); input()
"""
    child = harness.ready(python, "-c", source)
    recording = harness.attach("-p", child.pid, "--by", "thread", "-F", 4999)
    child.go()
    profile = recording.stop(parse_truth(child.stdout.readline()))
    assert profile.containing("do_exit_[k]") and profile.lacks(EXIT)
    assert every(stack.tid for stack in profile.stacks)
