"""The manual against the program: its links, and that no option, marker or counter is missing from it."""

import re

import pytest
from manual import PAGES, examples
from support import KRAIT, ROOT, run

# Each of these pages refers to commands.md for what its command shares with `record`.
PAGES_OF_COMMANDS = {
    "trace": ["trace"],
    "agent": ["agent", "push"],
    "report": ["report"],
    "top": ["top"],
    "dump": ["waiting"],
}
LISTS_OF_COUNTERS = {
    "Counters": "include/counters.h",
    "Counters of the agent": "user/agent/stats.h",
    "Counters of sending": "user/push/counters.h",
}


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text()


def anchors_of(path):
    headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(path):
    """Pairs of a file and an anchor, which may be empty."""
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", path.read_text())
    return [((path.parent / file).resolve() if file else path, anchor) for file, anchor in links]


def options_in(text):
    return set(re.findall(r"(?<![\w-])(--[a-z][a-z-]+|-[a-zA-Z])(?![\w-])", text))


def commands():
    return re.findall(r"^  (\w+) ", run(KRAIT, "--help").split("Commands:")[1].split("\n\n")[0], re.MULTILINE)


def explained_under(heading):
    """The names in the first column of that section's tables, from the rows that have no empty cell."""
    section = page("troubleshooting").split(f"\n## {heading}\n")[1].split("\n## ")[0]
    rows = [line.split("|")[1:-1] for line in section.splitlines() if line.startswith("| `")]
    return {name for row in rows if all(map(str.strip, row)) for name in re.findall(r"`(.*?)`", row[0])}


def test_every_link_leads_somewhere():
    broken = [
        (path.name, file.name, anchor)
        for path in PAGES
        for file, anchor in links_of(path)
        if not file.exists() or (anchor and anchor not in anchors_of(file))
    ]
    assert broken == []


def test_the_readme_leads_to_every_page():
    assert set(PAGES[1:]) <= {file for file, _ in links_of(PAGES[0])}


def test_every_option_in_the_help_is_in_the_manual():
    assert set(commands()) > set(PAGES_OF_COMMANDS)
    for name in commands():
        text = "".join(map(page, ["commands", *PAGES_OF_COMMANDS.get(name, [])]))
        assert options_in(run(KRAIT, name, "--help")) - options_in(text) == set(), name


def test_every_command_has_an_example():
    assert {example.split()[0] for example in examples()} == set(commands())


def test_every_marker_has_a_cause_and_a_remedy():
    sources = "".join(path.read_text() for path in (ROOT / "user").glob("*/*.[ch]"))
    fixed = set(re.findall(r'^#define \w+ "(\[.*\])"$', sources, re.MULTILINE))
    assert explained_under("Markers") == fixed | {"[thread NAME of LIBRARY]"}


@pytest.mark.parametrize("heading", LISTS_OF_COUNTERS)
def test_every_counter_is_explained(heading):
    counters = set(re.findall(r"^\tX\((\w+),", (ROOT / LISTS_OF_COUNTERS[heading]).read_text(), re.MULTILINE))
    # The agent reads this one from /proc when it is asked.
    assert explained_under(heading) - {"resident_memory_bytes"} == counters


def test_the_code_that_the_manual_names_exists():
    text = "".join(path.read_text() for path in PAGES)
    # A path with capitals in it is a pattern.
    paths = set(re.findall(r"`((?:user|bpf|include|tools|tests|packaging)/[a-z0-9_./-]*)`", text))
    functions = set(re.findall(r"`(\w+__\w+\()\)`", text))
    sources = "".join(path.read_text() for top in ("user", "bpf") for path in (ROOT / top).rglob("*.[ch]"))
    assert paths and functions
    assert [path for path in paths if not (ROOT / path).exists()] == []
    assert [function for function in functions if function not in sources] == []
