"""The summary's advice on which package would name a stripped library's frames."""

import json
import re
import shutil
import struct

import libraries
import pytest
from support import run, tool

PATH = "/usr/lib/shop/libnatives.so"

# The target gets a /usr and a dpkg database that krait's root does not have.
IN_OWN_ROOT = """mount -t overlay none -o lowerdir=root/usr:/usr /usr
    mount --bind root/dpkg /var/lib/dpkg; exec "$@" """


def advice_in(profile):
    return re.findall(r"^unnamed +\d+% is in functions of (\S+); for their names, (.*)", profile.stderr, re.MULTILINE)


@pytest.mark.parametrize("wrapper", [[], ["unshare", "--mount"]], ids=["plain", "own mounts"])
def test_debians_zlib(harness, python, wrapper):
    source = "import os, zlib\nzlib.compress(os.urandom(1 << 14).hex().encode() * 200, 9)"
    assert ("libz.so.1", "install zlib1g-dbgsym") in advice_in(harness.record(*wrapper, python, "-c", source))


def test_debians_python(harness, python):
    profile = harness.record(python, "-c", "for _ in range(30): sorted(map(str, range(50_000)))")
    (version,) = re.findall(r"python3\.\d+", str(python.path.resolve()))
    assert advice_in(profile) == [(version, f"install {version}-dbg")]


def write(root, path, text=""):
    (root / path).parent.mkdir(parents=True, exist_ok=True)
    (root / path).write_text(text)


def in_dpkg(name, path=PATH):
    return lambda root, library: write(root, f"dpkg/info/{name}.list", f"/.\n{path}\n")


def with_note(root, library):
    text = json.dumps({"type": "rpm", "name": "shop", "version": "1.0-1.fc42"}).encode().ljust(64, b"\0")
    libraries.add_section(library, ".note.package", struct.pack("<III", 4, len(text), 0xCAFE1A7E) + b"FDO\0" + text)


def with_dnf(root, library):
    write(root, "usr/bin/dnf")


def with_link(root, library):
    identity = re.search(r"Build ID: (\w+)", run(tool("readelf"), "-n", library))[1]
    link = root / f"usr/lib/.build-id/{identity[:2]}/{identity[2:]}"
    link.parent.mkdir(parents=True)
    link.symlink_to(PATH)


DNF = f"run dnf debuginfo-install $(rpm -qf {PATH})"
IN_WHEEL = "/usr/lib/python3/dist-packages/shop.libs/libnatives.so"


@pytest.mark.parametrize(
    ("path", "steps", "advice"),
    [
        (PATH, [in_dpkg("libshop1:amd64", PATH.removeprefix("/usr"))], "install libshop1-dbgsym"),
        (PATH, [in_dpkg("$(reboot)"), in_dpkg("other", PATH + ".1"), with_dnf], None),
        (PATH, [with_note, with_dnf], DNF),
        (PATH, [with_link, with_dnf], DNF),
        (PATH, [with_note], "install the debuginfo packages of shop"),
        (IN_WHEEL, [with_note, with_dnf], None),
    ],
    ids=["deb", "no package", "rpm by note", "rpm by link", "rpm without dnf", "wheel"],
)
def test_a_library_in_a_container(harness, python, path, steps, advice):
    root, library = harness.directory / "root", libraries.build(harness, "-s", "-Wl,--build-id")
    write(root, "dpkg/status")
    for step in steps:
        step(root, library)
    write(root, path[1:])
    shutil.copy(library, root / path[1:])
    wrapper = ["unshare", "--mount", "sh", "-ec", IN_OWN_ROOT, "sh"]
    # The mounts last only while the namespace has a process.
    child = libraries.start(harness, python, path, "spin", wrapper=wrapper)
    holder = harness.ready("nsenter", f"--mount=/proc/{child.pid}/ns/mnt", "sh", "-c", """echo '["ready", 1]'; cat""")
    profile = harness.record_when_ready(child)
    assert holder.poll() is None
    assert profile.cpu_seconds("spin") == profile.about(profile.truth["spin"])
    assert advice_in(profile) == ([("libnatives.so", f"{advice} in its container")] if advice else [])
