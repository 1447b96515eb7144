"""The files in packaging/ that run the agent."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import windows
from agents import IDLE, Agent
from support import KRAIT, ROOT, run, tool, unavailable

PACKAGING = ROOT / "packaging"
UNIT = (PACKAGING / "krait-agent.service").read_text()
IMAGE_BUILD, IMAGE = (PACKAGING / "Dockerfile").read_text().rsplit("FROM ", 1)
CAPABILITIES = re.search("^AmbientCapabilities=(.*)", UNIT, re.MULTILINE)[1].replace("CAP_", "").split()
AGENT_USER, TARGET_USER = 65533, 65534

WORKLOAD = """
import ctypes, os, time
library = ctypes.CDLL(os.path.abspath("libhot.so"))
os.unlink("libhot.so")
print('["ready", 0]', flush=True)
def serve():
    while True:
        library.hot_loop()
serve()
"""
LIBRARY = "void hot_loop(void) { for (volatile int i = 0; i < 1000000; i++); }"


def as_user(user):
    return ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups", "--no-new-privs"]


def what_is_seen(harness, python, capabilities):
    """Profiles another user's process, one of whose libraries an upgrade has deleted."""
    for name, user in [("home", TARGET_USER), ("windows", AGENT_USER)]:
        (harness.directory / name).mkdir(mode=0o700)
        os.chown(harness.directory / name, user, user)
    run(tool("cc"), "-shared", "-fPIC", "-xc", "-", "-o", harness.directory / "home/libhot.so", input=LIBRARY)
    environment = {"OTEL_SERVICE_NAME": "shop"}
    target = harness.ready(
        *as_user(TARGET_USER), python, "-Ic", WORKLOAD, cwd=harness.directory / "home", env=environment
    )

    listed = ",".join(["-all", *(f"+{name.lower()}" for name in capabilities)])
    limits = [f"--{kind}={listed}" for kind in ("bounding-set", "inh-caps", "ambient-caps")]
    krait = shutil.copy(KRAIT, harness.directory)
    command = [*as_user(AGENT_USER), *limits, krait, "agent", "--dir=windows", "-F499", "-d300ms", "-p", target.pid]
    status = harness.start(*command).wait()
    samples = [sample for window in windows.read_all(harness.directory / "windows") for sample in window.samples]
    facts = {
        "it runs": status == 0,
        "Python": any("serve" in sample.names for sample in samples),
        "the service": any(sample.labels["service"] == "shop" for sample in samples),
        "the deleted library": any("hot_loop" in sample.names for sample in samples),
    }
    return {fact for fact, is_true in facts.items() if is_true}


@pytest.mark.parametrize(
    "given", [CAPABILITIES, ["SYS_ADMIN", "SYS_PTRACE", "DAC_READ_SEARCH"]], ids=["the unit's", "an old Docker's"]
)
def test_the_documented_capabilities_are_enough(harness, python, given):
    assert what_is_seen(harness, python, given) == {"it runs", "Python", "the service", "the deleted library"}


@pytest.mark.parametrize("left_out", CAPABILITIES)
def test_each_capability_is_needed(harness, python, left_out):
    seen = what_is_seen(harness, python, set(CAPABILITIES) - {left_out})
    assert seen == ({"it runs", "Python", "the service"} if left_out == "CHECKPOINT_RESTORE" else set())


def test_the_same_capabilities_are_named_everywhere():
    assert f"CapabilityBoundingSet={' '.join('CAP_' + name for name in CAPABILITIES)}\n" in UNIT
    assert f"add: [{', '.join(CAPABILITIES)}]" in (PACKAGING / "daemonset.yaml").read_text()


def test_the_unit_lets_the_agent_give_up_capabilities():
    def calls_in(names):
        groups = [name for name in names if name.startswith("@")]
        members = [line.strip() for group in groups for line in members_of(group)]
        return set(names) | (calls_in(members) if members else set())

    def members_of(group):
        return run(tool("systemd-analyze"), "syscall-filter", group).splitlines()[1:]

    allowed, denied = re.findall("^SystemCallFilter=~?(.*)", UNIT, re.MULTILINE)
    assert {"capget", "capset", "prctl"} <= calls_in(allowed.split()) - calls_in(denied.split())


def test_systemd_accepts_the_unit(tmp_path):
    unit = tmp_path / "krait-agent.service"
    unit.write_text(UNIT.replace("/usr/local/bin/krait", str(KRAIT)))
    (tmp_path / "krait-agent.service.d").mkdir()
    shutil.copy(PACKAGING / "perf-paranoid.conf", tmp_path / "krait-agent.service.d")
    result = subprocess.run([tool("systemd-analyze"), "verify", unit], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "krait-agent" not in result.stderr


def test_the_dockerfile_copies_all_that_make_needs(tmp_path):
    for line in re.findall("^COPY (.*)", IMAGE_BUILD, re.MULTILINE):
        *sources, destination = line.split()
        (tmp_path / destination).mkdir(exist_ok=True)
        for source in sources:
            run("cp", "-r", f"{ROOT / source}/." if (ROOT / source).is_dir() else ROOT / source, tmp_path / destination)
    assert "-o build/krait " in run("make", "--dry-run", cwd=tmp_path, env={"PATH": os.environ["PATH"]})


def test_the_dockerfile_installs_every_library():
    if "VERSION_CODENAME=bookworm" not in Path("/etc/os-release").read_text():
        unavailable("Debian 12")
    needed = set(re.findall(r"NEEDED +(\S+)", run("objdump", "-p", KRAIT)))
    installed = run(
        "dpkg-query", "--listfiles", "libc6", "libgcc-s1", *re.findall(r"\bz?lib\S+", IMAGE.partition("&& rm")[0])
    )
    assert len(needed) > 10
    assert {name for name in needed if f"/{name}\n" not in installed} == set()


@pytest.mark.python_only
def test_the_sample_configuration_works(harness):
    Agent(harness, "--config", PACKAGING / "agent.conf", "--dir", "windows", *IDLE).stop()
    assert windows.read_all(harness.directory / "windows")


@pytest.mark.python_only
def test_the_daemonset_listens_on_loopback_and_its_probe_reaches_that(harness):
    manifest = (PACKAGING / "daemonset.yaml").read_text()
    listen = re.search(r'KRAIT_LISTEN\n +value: "(.*)"', manifest)[1]
    probe = re.findall("- (.*)", manifest.partition("livenessProbe:")[2].partition("initialDelaySeconds")[0])
    own_network = harness.ready(
        "unshare", "--net", "sh", "-ec", """ip link set lo up; echo '["ready", 0]'; read line"""
    )
    inside = ["nsenter", "--net", "--target", own_network.pid]
    agent = Agent(harness, *IDLE, env={"KRAIT_LISTEN": listen}, wrapper=inside, defaults=False)
    assert agent.address == "127.0.0.1:7071"
    assert harness.start(*inside, *probe).wait() == 0
    assert harness.start(*inside, *(word.replace("/healthz", "/metrics") for word in probe)).wait() == 1
    agent.stop()
    assert harness.start(*inside, *probe).wait() == 1


def test_the_unit_can_read_a_configuration_that_is_only_roots(harness):
    configuration = harness.directory / "agent.conf"
    configuration.write_text("dir = windows\n")
    configuration.chmod(0o600)
    os.chown(harness.directory, AGENT_USER, AGENT_USER)
    listed = ",".join(f"+{name.lower()}" for name in CAPABILITIES)
    as_service = [*as_user(AGENT_USER), f"--inh-caps={listed}", f"--ambient-caps={listed}"]
    Agent(harness, "--config", configuration, *IDLE, wrapper=as_service).stop()
    assert windows.read_all(harness.directory / "windows")
