"""The four kinds of TARGET, containers, and processes that come and go."""

import os
import shlex
import signal
from pathlib import Path

import pytest
from cgroups import CONTAINER_ID, within
from harness import parse_truth
from pythons import find, on
from support import WORKLOADS, compile_c, run, tool, unavailable, wait_until_asleep

BUSY = WORKLOADS / "busy.py"
NESTED = ["unshare", "--pid", "--fork", "--mount-proc"]


def test_no_target_sees_every_version_in_the_namespace_and_nothing_outside(harness):
    inside = harness.namespace()
    harness.ready(find("3.12"), WORKLOADS / "forever.py")
    before = [
        harness.ready(*inside, find("3.8"), BUSY, "3.8", 0.3, "wait"),
        harness.ready(*inside, *NESTED, find("3.11"), BUSY, "3.11", 0.3, "wait"),
    ]
    recording = harness.attach("--by", "pid", wrapper=inside)
    after = [
        harness.start(*inside, find("3.15"), BUSY, "3.15"),
        harness.start(*inside, *NESTED, find("3.13t"), BUSY, "3.13t"),
    ]
    truth = {}
    for child in before:
        child.go()
    for child in before + after:
        truth |= child.truth()
    profile = recording.stop(truth)

    labels = {name: f"{find(name).path.name} busy.py" for name in ("3.8", "3.11", "3.15", "3.13t")}
    assert profile.processes == set(labels.values())
    assert profile.stats["processes"] == 4
    pids = {}
    for name, label in labels.items():
        profile.check_spin(name, label)
        (pids[name],) = {stack.groups[0] for stack in profile.stacks if stack.process == label}
    # Pids are as krait sees them, not as the nested process does.
    assert pids["3.8"] == f"pid {truth['3.8']['pid']}"
    assert truth["3.11"]["pid"] == 1
    assert pids["3.11"] != "pid 1"


def test_a_process_outside_the_namespace_is_never_read(harness, python):
    harness.ready(python, WORKLOADS / "forever.py")
    harness.ready(*harness.namespace(), python, WORKLOADS / "forever.py")
    profile = harness.attach("-d", 0.5, wrapper=harness.namespace()).wait(status=1)
    assert profile.stats["ticks"] > 200
    assert [profile.stats[name] for name in ("ticks_on_targets", "processes", "codes_copied")] == [0, 0, 0]
    assert "no Python process" in profile.stderr


def test_pids_bring_their_descendants_and_nobody_else(harness, python):
    harness.ready(python, WORKLOADS / "forever.py")
    # The later one is orphaned at once, as a daemon is.
    script = f"{python} {BUSY} earlier 0.2 wait; ({python} -m busy later 0.2 &) | cat"
    shell = harness.ready("sh", "-c", script)
    other = harness.ready(find("3.13"), BUSY, "other", 0.2, "wait")
    recording = harness.attach("-p", shell.pid, "-p", other.pid)
    shell.go()
    other.go()
    profile = recording.wait(shell.truth() | other.truth())
    name = python.path.name
    labels = {"earlier": f"{name} busy.py", "later": f"{name} -m busy", "other": "python3.13 busy.py"}
    assert profile.processes == set(labels.values())
    for key, label in labels.items():
        profile.check_spin(key, label)


@pytest.mark.parametrize("spelling", [str, lambda path: f"/{path.name}"], ids=["directory", "as in proc"])
def test_a_cgroup_brings_its_subtree_and_nobody_else(harness, python, cgroup, spelling):
    harness.ready(python, WORKLOADS / "forever.py")
    subtree = cgroup / f"docker-{CONTAINER_ID}.scope"
    earlier = harness.ready(*within(cgroup), python, BUSY, "earlier", 0.2, "wait")
    recording = harness.attach("--cgroup", spelling(cgroup), "--by", "container")
    earlier.go()
    truth = earlier.truth() | harness.start(*within(subtree), python, "-m", "busy", "later").truth()
    subtree.rmdir()
    cgroup.rmdir()
    profile = recording.wait(truth)
    assert profile.stats["processes"] == 2
    for key, group in [("earlier", "no container"), ("later", "container 0123456789ab")]:
        profile.check_spin(key)
        assert {stack.groups for stack in profile.under_spin(key)} == {(group,)}


def test_a_process_that_is_first_seen_in_the_middle_of_its_exec_counts_once(harness, python, cgroup):
    # The interpreter is known from this process, so the first short one cannot end before krait has examined it.
    harness.ready(*within(cgroup), python, "-c", "import truth; truth.wait_for_go()")
    recording = harness.attach("--cgroup", cgroup, "--no-native")
    for _ in range(60):
        harness.start(*within(cgroup), python, "-Sc", "sum(range(500000))").truth()
    profile = recording.stop()
    assert profile.stats["processes"] == 60
    assert profile.processes == {f"{python.path.name} -c"}


@on("3.13")
@pytest.mark.parametrize(("build", "count"), [("static", 100), ("shared", 25)])
def test_short_processes_are_seen_and_named(harness, python, build, count):
    program = python
    if build == "shared":
        program = compile_c(
            "launcher.c", harness.directory / "python", python.library, f"-Wl,-rpath,{python.prefix}/lib"
        )
    # With start-up, each lives for about 50 ms.
    source = """
import time
def hot():
    start = time.thread_time()
    while time.thread_time() - start < 0.035: pass
    print(time.thread_time() - start, file=open("used", "a"))
hot()
"""
    script = f"for i in $(seq {count}); do {program} -S -c {shlex.quote(source)}; done"
    profile = harness.record("sh", "-c", script, options=["-F", 499], env={"PYTHONHOME": str(python.prefix)})
    used = [float(line) for line in (harness.directory / "used").read_text().split()]
    assert len(used) == count
    assert profile.cpu_seconds("hot") == profile.about(sum(used), pieces=count)
    assert profile.lacks("[unnamed]")


def test_another_python_at_the_same_path_in_another_mount_namespace(harness):
    outer, inner = find("3.10"), find("3.14")
    mount_point = harness.directory / "runtime"
    mount_point.mkdir()
    children = {}
    for python in (outer, inner):
        script = (
            f"mount --bind {python.prefix} {mount_point} && exec {mount_point}/bin/python {BUSY} {python.name} 0.3 wait"
        )
        children[python.name] = harness.ready("unshare", "--mount", "sh", "-c", script)
    recording = harness.attach("-p", ",".join(str(child.pid) for child in children.values()))
    truth = {}
    for child in children.values():
        child.go()
        truth |= child.truth()
    profile = recording.wait(truth)
    for name in children:
        profile.check_spin(name, f"python{name} busy.py")


def test_a_container_on_overlayfs_with_files_that_only_it_has(harness, python):
    if "overlay" not in Path("/proc/filesystems").read_text():
        unavailable("overlayfs")
    script = f"""
        mkdir layers && mount -t tmpfs none layers && mkdir layers/upper layers/work layers/root && cd layers
        mount -t overlay none -o lowerdir=/,upperdir=upper,workdir=work root
        mkdir -p root/only/inside/shop
        cp {WORKLOADS}/truth.py root/only/inside && cp {BUSY} root/only/inside/shop/ledger.py
        PYTHONPATH=/only/inside exec {tool("chroot")} root {python} -m shop.ledger work
    """
    profile = harness.record("unshare", "--mount", *NESTED[1:], "sh", "-ec", script)
    profile.check_spin("work", f"{python.path.name} -m shop.ledger")
    assert {stack.python[-3].file for stack in profile.under_spin("work")} == {"shop/ledger.py"}


def test_workers_of_one_service_merge_unless_told_apart(harness, python):
    script = f"{python} {BUSY} a 0.1 & {python} {BUSY} b 0.1; wait"
    merged = harness.record("sh", "-c", script)
    assert {(stack.process, stack.groups) for stack in merged.stacks} == {(f"{python.path.name} busy.py", ())}
    assert len({(stack.process, stack.frames) for stack in merged.stacks}) == len(merged.stacks)
    apart = harness.record("sh", "-c", script, options=["--by", "thread,pid"])
    pids = [apart.truth[key]["pid"] for key in "ab"]
    assert {stack.groups for stack in apart.containing("burn")} == {
        (f"pid {pid}", f"thread {pid} (MainThread)") for pid in pids
    }


@on("3.13")
def test_ticks_lost_to_a_full_ring_are_counted(harness, python):
    """Before Python 3.12, a walk of so deep a stack can outlast a period, and the kernel would skip ticks."""
    source = "import truth\ndef down(n): down(n - 1) if n else truth.spin('deep', 1)\ntruth.wait_for_go(); down(900)"
    child = harness.ready(python, "-c", source)
    recording = harness.attach("-p", child.pid, "-F", 999)
    recording.signal(signal.SIGSTOP)
    child.go()
    truth = child.truth()
    recording.signal(signal.SIGCONT)
    profile = recording.wait(truth)
    assert profile.stats["lost_ring_full"] > 500
    assert profile.stats["ticks_on_targets"] * profile.period == profile.about_spin("deep", is_stopped=True)
    assert profile.under_spin("deep")
    assert "the ring buffer was full" in profile.stderr


def test_a_target_is_never_stopped_or_traced(harness, python):
    child = harness.ready(python, WORKLOADS / "forever.py")
    recording = harness.attach("-p", child.pid, "-d", 0.5)
    before = run("grep", "^voluntary_ctxt_switches", f"/proc/{child.pid}/status")
    assert recording.wait().cpu_seconds("churn") > 0
    assert run("grep", "^voluntary_ctxt_switches", f"/proc/{child.pid}/status") == before
    assert os.waitpid(child.pid, os.WNOHANG | os.WUNTRACED) == (0, 0)


@pytest.mark.parametrize(
    "work",
    [
        "for _ in range(300): threading.Thread(target=work_and_stay).start(); done.acquire()",
        "for _ in range(200): os.wait() if os.fork() else os._exit(0)",
    ],
    ids=["live threads", "short forks"],
)
def test_cpu_used_is_what_the_scheduler_charged_whatever_the_ticks_hit(harness, python, work):
    source = f"""
import os, resource, threading, time, truth
def used(): return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
def work_and_stay(): truth.burn(0.002); done.release(); time.sleep(60)
done = threading.Semaphore(0)
truth.wait_for_go(); before = used(); truth.burn(0.1)
{work}
truth.tell("used", used() - before); input()
"""
    child = harness.ready(python, "-c", source)
    recording = harness.attach("-p", child.pid, "-F", 49)
    child.go()
    truth = parse_truth(child.stdout.readline())
    wait_until_asleep(child.pid)
    profile = recording.stop(truth)
    assert profile.stats["cpu_used_ns"] / 1e9 == pytest.approx(profile.truth["used"], rel=0.05)
