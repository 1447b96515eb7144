"""--embed-source: which source text gets into a page, and which must not."""

import os
import shutil
import signal
import struct

import pytest
from playwright.sync_api import expect
from saved import SECOND, THREE_O_CLOCK, page_data, pprof
from support import WORKLOADS
from viewer import cells, open_function

NOBODY = 65534
AS_NOBODY = {"user": NOBODY, "group": NOBODY, "extra_groups": [4242]}
FORBIDDEN = "its user may not read it"
NO_FILE = "empty, or not a regular file"
OUTSIDE = "not a Python file below the working directory, or below --source-dir if that is given"


def save(path, word, mode=0o644):
    """Writes a file that fits claims_files.py and has a word to look for. It is older than any process or profile."""
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"def work(until):\n    while {word}:\n        pass\n\nELSEWHERE = 1\n")
    path.chmod(mode)
    os.utime(path, (0, 0))
    return path


def outcomes(page):
    """By the base name of each file that has `work`: the word in its excerpt, or else why there is none."""
    data = page_data(page)
    found = {}
    for index, excerpt in data["excerpts"].items():
        _, name, file = data["functions"][int(index)]
        if name == "work":
            lines = dict(excerpt["lines"])
            why = excerpt.get("note", "").partition(": ")[2].rstrip(".")
            found[os.path.basename(file)] = lines[2].split()[1].rstrip(":") if lines else why
    assert "ELSEWHERE" not in page.read_text()
    return found


def record(harness, *children):
    """Records claims_files.py, and stops while it still lives."""
    pids = [word for child in children for word in ("-p", child.pid)]
    recording = harness.attach(*pids, "--no-native", "--embed-source", "-o", "p.html")
    for child in children:
        child.go()
        child.wait_until_ready()
    return recording.stop()


@pytest.fixture
def claim(harness, python):
    script = shutil.copy(WORKLOADS / "claims_files.py", harness.directory)
    return lambda *names, wrapper=(), **options: harness.ready(*wrapper, python, script, *names, **options)


def test_a_functions_lines_are_shown_with_their_text_only_on_request(harness, python, open_page):
    profile = harness.record(
        python, WORKLOADS / "reports.py", options=["--embed-source", "-o", "p.html", "-o", "p.pb.gz"]
    )
    assert "source  embedded from " in profile.stderr
    page = open_page(harness.directory / "p.html")
    open_function(page, "rank")
    text = (WORKLOADS / "reports.py").read_text().splitlines()
    first = text.index("def rank(rows):")
    assert [row[2:] for row in cells(page, "#line-rows")] == [[str(i + 1), text[i]] for i in range(first, first + 3)]
    expect(page.locator("#line-rows .hot .code")).to_have_text("ranked = sorted(rows)")

    assert harness.krait("report", "p.pb.gz", "-o", "plain.html").returncode == 0
    assert "sorted(rows)" not in (harness.directory / "plain.html").read_text()
    harness.krait("report", "p.pb.gz", "-o", "later.html", "--embed-source", "--source-dir", WORKLOADS)
    assert "sorted(rows)" in (harness.directory / "later.html").read_text()


def deny_by_acl(path, uid):
    """Everyone may read the file but that user."""
    entries = [
        (0x01, 6, 0xFFFFFFFF),
        (0x02, 0, uid),
        (0x04, 4, 0xFFFFFFFF),
        (0x10, 4, 0xFFFFFFFF),
        (0x20, 4, 0xFFFFFFFF),
    ]
    os.setxattr(path, "system.posix_acl_access", struct.pack("<I" + "HHI" * 5, 2, *sum(entries, ())))


def test_a_target_gets_only_files_that_its_user_can_read(harness, claim):
    here = harness.directory
    save(here / "open.py", "open")
    os.chown(save(here / "group.py", "group", 0o640), 0, 4242)
    save(here / "closed.py", "SECRET", 0o600)
    save(here / "private/inside.py", "SECRET").parent.chmod(0o700)
    deny_by_acl(save(here / "acl.py", "SECRET"), NOBODY)
    (here / "link.py").symlink_to("closed.py")
    (here / "device.py").symlink_to("/dev/zero")
    os.mkfifo(here / "fifo.py")
    os.truncate(save(here / "huge.py", "huge"), 1 << 32)
    expected = {"open.py": "open", "group.py": "group", "huge.py": "too large", "missing.py": "not found"}
    expected |= dict.fromkeys(["closed.py", "private/inside.py", "acl.py", "link.py"], FORBIDDEN)
    expected |= dict.fromkeys(["device.py", "fifo.py", "/proc/self/status"], NO_FILE)

    profile = record(harness, claim(*(here / name for name in expected), **AS_NOBODY))
    assert outcomes(here / "p.html") == {os.path.basename(name): outcome for name, outcome in expected.items()}
    assert "SECRET" not in (here / "p.html").read_text()
    assert f"left out acl.py, closed.py and 2 more: {FORBIDDEN}" in profile.stderr


def test_rights_are_each_processs_own(harness, claim):
    here = harness.directory
    shared, others = save(here / "shared.py", "SECRET", 0o600), save(here / "others.py", "others", 0o600)
    confined = save(here / "confined.py", "SECRET", 0o600)
    for path in (others, confined):
        os.chown(path, 4242, 4242)
    without_capabilities = claim(confined, wrapper=["setpriv", "--bounding-set=-all", "--inh-caps=-all"])
    record(harness, claim(shared, others), claim(shared, **AS_NOBODY), without_capabilities)
    assert outcomes(here / "p.html") == {"shared.py": FORBIDDEN, "others.py": "others", "confined.py": FORBIDDEN}


def test_files_are_those_that_the_target_sees_and_that_have_not_changed(harness, claim):
    here = harness.directory
    own, both, edited = (save(here / "app" / name, "host") for name in ("own.py", "both.py", "edited.py"))
    for name in ("own.py", "both.py"):
        save(here / "image" / name, "container")
    moved = save(here / "app/moved.py", "moved")
    moved.write_text("\n\n" + moved.read_text())
    os.utime(moved, (0, 0))
    mount = ["unshare", "--mount", "sh", "-c", 'mount --bind image app && exec "$@"', "sh"]
    children = [claim(own, both, wrapper=mount), claim(both, edited, moved)]
    os.utime(edited, (2**32, 2**32))
    record(harness, *children)
    assert outcomes(here / "p.html") == {
        "own.py": "container",
        "both.py": "not the same file in all processes",
        "edited.py": "modified after its process started",
        "moved.py": "does not match the code that ran",
    }


def test_the_rights_of_a_program_that_was_executed_later_do_not_count(harness, claim):
    """That program could be setuid. krait is stopped, so that it hears of the file only after the exec."""
    child = claim(save(harness.directory / "late.py", "SECRET"))
    recording = harness.attach("-p", child.pid, "--no-native", "--embed-source", "-o", "p.html")
    recording.signal(signal.SIGSTOP)
    os.waitid(os.P_PID, recording.child.pid, os.WSTOPPED)
    for _ in ("work", "exec"):
        child.go()
        child.wait_until_ready()
    recording.signal(signal.SIGCONT)
    recording.stop()
    assert "SECRET" not in (harness.directory / "p.html").read_text()
    assert outcomes(harness.directory / "p.html") == {"late.py": "its code was gone before krait could read the file"}


def test_a_process_that_gained_privileges_at_its_start_gets_no_file(harness, claim):
    """To the kernel, a start with two different user ids is that of a setuid program."""
    here = harness.directory
    record(harness, claim(save(here / "closed.py", "SECRET", 0o600), wrapper=["setpriv", f"--ruid={NOBODY}"]))
    assert outcomes(here / "p.html") == {"closed.py": "its process gained privileges as it started"}


def naming(*paths):
    return pprof([([[("work", str(path), 2)]], [1, 10**7]) for path in paths])


def test_a_saved_profile_reaches_only_python_files_below_the_directory(harness):
    here = harness.directory
    project, outside = here / "project", save(here / "outside.py", "SECRET")
    inside, edited = save(project / "inside.py", "inside"), save(project / "edited.py", "edited")
    os.utime(edited, (THREE_O_CLOCK // SECOND + 1,) * 2)
    (project / "link.py").symlink_to(outside)
    (project / "alias.py").symlink_to(save(project / "settings.env", "SECRET"))
    save(project / "relative.py", "relative")
    save(here / "above.py", "SECRET")
    closed = save(project / "closed.py", "closed", 0o600)
    os.truncate(save(here / "huge.py", "huge"), 1 << 32)
    refused = [
        project / "../huge.py",
        outside,
        project / "link.py",
        project / "alias.py",
        "../above.py",
        "/nowhere/missing.py",
    ]
    (here / "p.pb").write_bytes(naming(inside, edited, closed, "relative.py", *refused))

    expected = {os.path.basename(path): OUTSIDE for path in refused}
    expected |= {"inside.py": "inside", "relative.py": "relative", "edited.py": "modified after the recording began"}
    for environment, of_closed in [({}, "closed"), ({"SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY)}, FORBIDDEN)]:
        result = harness.krait("report", "../p.pb", "--embed-source", "-o", "../p.html", cwd=project, env=environment)
        assert outcomes(here / "p.html") == expected | {"closed.py": of_closed}, result.stderr
        assert "SECRET" not in (here / "p.html").read_text() and "inside.py" in result.stderr.split("embedded from")[1]


def test_report_names_every_embedded_file_by_its_real_path(harness):
    """Otherwise a profile's author could hide one behind another name, or behind many others."""
    here = harness.directory.resolve()
    files = [save(here / f"file{number:02}.py", "shown") for number in range(12)]
    (here / "harmless.py").symlink_to(save(here / "settings.py", "shown"))
    library = save(here / "site-packages/library.py", "shown")
    (here / "p.pb").write_bytes(naming(*files, here / "harmless.py", library))
    listed = harness.krait("report", "p.pb", "--embed-source", "-o", "p.html").stderr.split("embedded from ")[1]
    assert listed.split(",\n        ")[:-1] == [str(path) for path in [*files, here / "settings.py"]]
    assert "and 1 file of installed packages or the standard library\n" in listed


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("record --embed-source -o p.folded -- true", "only for the format html"),
        ("record --embed-source --no-lines -- true", "the lines that --no-lines merges"),
        ("report p.pb --embed-source --base p.pb", "the lines that a comparison merges"),
        ("report p.pb --source-dir .", "--source-dir does nothing by itself"),
        ("report p.pb --embed-source --source-dir p.pb", "cannot use --source-dir 'p.pb': Not a directory"),
    ],
)
def test_options_that_cannot_work_are_refused(harness, arguments, cause):
    (harness.directory / "p.pb").write_bytes(naming("a.py"))
    result = harness.krait(*arguments.split())
    assert result.returncode == 2 and cause in result.stderr
