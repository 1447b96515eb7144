"""MiniDebugInfo: the compressed symbols that Fedora and RHEL leave in a stripped file."""

import lzma

import libraries
import pytest
from support import run, tool


def build(harness, compress):
    """Returns a stripped library whose .gnu_debugdata is made of its symbols by that function."""
    library = libraries.build(harness)
    symbols = harness.directory / "symbols"
    run(tool("objcopy"), "--only-keep-debug", library, symbols)
    run("strip", library)
    libraries.add_section(library, ".gnu_debugdata", compress(symbols.read_bytes()))
    return library


def test_a_stripped_library_is_named_from_it(harness, python):
    profile = libraries.record(harness, python, build(harness, lzma.compress), "spin")
    stacks = [stack for stack in profile.stacks if stack.all_names[-2:] == ("spin", "hidden_work")]
    assert profile.seconds(stacks) == profile.about(profile.truth["spin"])
    assert profile.stats["native_files_damaged"] == 0


def corrupt(symbols):
    stream = lzma.compress(symbols)
    return stream[:100] + bytes(100) + stream[200:]


@pytest.mark.parametrize(
    "compress",
    [
        corrupt,
        lambda symbols: lzma.compress(symbols + bytes(32 << 20), preset=0),
        lambda _: lzma.compress(b"text" * 99),
    ],
    ids=["corrupt", "huge", "not ELF"],
)
def test_a_bad_one_is_reported(harness, python, compress):
    library = build(harness, compress)
    child = libraries.start(harness, python, library, "spin")
    assert f"({library}: its MiniDebugInfo" in harness.krait("ps", "-p", child.pid).stdout
