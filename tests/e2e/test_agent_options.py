"""The agent's options, from the command line, the environment and a file."""

import pytest
import windows
from agents import Agent
from support import WORKLOADS

pytestmark = pytest.mark.python_only


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ([], "nowhere to put its profiles"),
        (["--dir", ""], "--dir has an empty value"),
        (["--dir=d", "--interval=10ms"], "--interval 10ms is out of range"),
        (["--dir=d", "--keep=forever"], "--keep 'forever' is not a time"),
        (["--dir=d", "--keep=7"], "--keep 7 has no unit"),
        (["--dir=d", "--keep=1d12"], "--keep '1d12' is not a time"),
        (["--dir=d", "--label=state=CA"], "krait sets the label 'state' itself"),
        (["--dir=d", "--max-size=1X"], "--max-size '1X' is not a size"),
        (["--dir=d", "--label=pid=1"], "krait sets the label 'pid' itself"),
        (["--dir=d", "--label=a.b=1"], "back ends would reject the label key 'a.b'"),
        (["--listen=65536"], "--listen '65536' is not a numeric address"),
        (["--dir=d", "--config=missing"], "cannot read missing: No such file"),
        (["--dir=d", "--config=/dev/zero"], "/dev/zero is larger than 1 MiB"),
    ],
)
def test_wrong_calls(harness, options, complaint):
    result = harness.krait("agent", *options, "--", "true")
    assert (result.returncode, list(harness.directory.iterdir())) == (2, [])
    assert complaint in result.stderr


@pytest.mark.parametrize(
    ("text", "variables", "complaint"),
    [
        ("dir = d\n\n# note\nintervall = 1s\n", {}, "agent.conf, line 4: unknown key 'intervall'"),
        ("dir = d\r\nkeep = long\r\n", {}, "agent.conf, line 2: --keep 'long' is not a time"),
        ("dir = d\ndir = e\n", {}, "line 2: 'dir' is set already, in agent.conf, line 1"),
        ("dir = d\nlabel = team=café\n", {}, "agent.conf, line 2: the label 'team' cannot have that value"),
        ("listen = web:80\n", {}, "agent.conf, line 1: --listen 'web:80' is not a numeric address"),
        ("dir = d\ntoken: hunter2=\n", {}, "agent.conf, line 2: expected KEY = VALUE"),
        ("dir = d\ntoken: hunter2\n", {}, "agent.conf, line 2: expected KEY = VALUE"),
        ("dir = d\n", {"KRAIT_MAX_SIZE": "lots"}, "KRAIT_MAX_SIZE: --max-size 'lots' is not a size"),
        ("dir = d\n", {"KRAIT_NO_LINES": "maybe"}, "KRAIT_NO_LINES: 'maybe' is neither"),
    ],
)
def test_a_wrong_setting_is_located(harness, text, variables, complaint):
    (harness.directory / "agent.conf").write_text(text, encoding="latin-1")
    result = harness.krait("agent", "--config", "agent.conf", "--", "true", env=variables)
    assert result.returncode == 2
    assert complaint in result.stderr
    assert "hunter2" not in result.stderr


def test_arguments_override_variables_and_those_the_file(harness, python):
    lines = ["\ufeffdir = 'my windows'", "", "frequency = 7", "hostname=file", "cgroup = /none", "all-frames = yes"]
    lines += [f"label = {key}=file  # note" for key in "abc"]
    (harness.directory / "agent.conf").write_bytes("\r\n".join(lines).encode())
    variables = {"CONFIG": "agent.conf", "FREQUENCY": "250", "HOSTNAME": "variable", "LABEL": "b=variable, c=variable"}
    variables |= {"ALL_FRAMES": "false", "INTERVAL": "", "CACHE": "/none", "PORT": "tcp://none", "HELP": "1"}
    options = ["--hostname", "argument", "--label", "c=argument", "--", python, WORKLOADS / "busy.py", "work", 0.1]
    Agent(harness, *options, defaults=False, env={f"KRAIT_{key}": value for key, value in variables.items()}).wait()

    window = windows.read_all(harness.directory / "my windows")[0]
    assert window.period == 10**9 // 250
    expected = {"a": "file", "b": "variable", "c": "argument", "host": "argument"}
    assert window.samples[0].labels.items() >= expected.items()
