"""The tables of the summary and of the format `text`: what they lead with, and whom they give the time."""

import re

import pytest
import wheels
from pythons import find
from saved import cpu
from support import WORKLOADS
from tables import CALLERS, EVERY, FUNCTIONS, NATIVE, OTHER_WORK, OWN_CODE, Row, names, tables_in

MAIN = "python3 app.py;main (/srv/app.py:3)"
STRIPPED = f"""\
{MAIN};pack (/srv/app.py:9);deflate (libz.so.1);0x10 (libz.so.1);0x4970 (libz.so.1) 60
{MAIN};pack (/srv/app.py:9);0x500 (python3.11);0x700 (libm.so.6) 30
{MAIN};0x600 (python3.11);malloc (libc.so.6) 10
"""
UNNAMED = re.compile(r"0x[0-9a-f]+ \(|\[lib|\[python")


def test_a_django_views_query_for_each_row_heads_the_summary(harness):
    python, script = find("3.13"), WORKLOADS / "orders.py"
    (harness.directory / "site-packages").symlink_to(wheels.site(python, "django==5.2.20"))
    line = next(
        n for n, text in enumerate(script.read_text().splitlines(), 1) if "a query for each order" in text and n > 1
    )
    environment = {"PYTHONPATH": str(harness.directory / "site-packages")}
    profile = harness.record(python, script, 120, options=["-F", 499], env=environment)

    tables = tables_in(profile.stderr)
    assert next(iter(tables)) == OWN_CODE
    assert tables[OWN_CODE][0][2:] == (str(line), "order_list (orders.py)"), profile.stderr
    counts = [(text, int(text.rpartition(" ")[2])) for text in profile.folded.splitlines()]
    on_line = sum(count for text, count in counts if f"order_list (orders.py:{line})" in text)
    assert tables[OWN_CODE][0].second == pytest.approx(100 * on_line / sum(n for _, n in counts), abs=0.051)
    assert not [name for name in names(tables[OWN_CODE] + tables[CALLERS]) if "(orders.py)" not in name]


def test_the_call_that_blocks_an_event_loop_is_at_the_top_of_the_text(harness, python):
    (harness.directory / "loop.py").write_text(
        "import asyncio, threading\n"
        "async def handle():\n"
        "    await asyncio.sleep(0)\n"
        "    threading.Event().wait(0.5)\n"
        "async def serve():\n"
        "    await asyncio.gather(handle(), handle())\n"
        "import truth; truth.wait_for_go(); asyncio.run(serve())\n"
    )
    harness.record_when_ready(harness.ready(python, "loop.py"), "--mode", "wall", "-o", "p.txt")
    text = (harness.directory / "p.txt").read_text()
    tables = tables_in(text)
    assert re.search(r" 4  handle \(loop.py\)$", "\n".join(text.splitlines()[:5]), re.MULTILINE), text
    assert "handle (loop.py)" in names(tables[EVERY])


def test_the_time_of_unnamed_frames_counts_for_the_nearest_named_caller(report):
    report.save("p.folded", STRIPPED)
    summary = report("p.folded", "-o", "p.txt").stderr
    text = (report.directory / "p.txt").read_text()
    assert not UNNAMED.search(summary + text)
    assert [(row.first, row.name) for row in tables_in(text)[EVERY]] == [
        (60, "deflate (libz.so.1)"),
        (30, "pack (/srv/app.py)"),
        (10, "malloc (libc.so.6)"),
        (0, "main (/srv/app.py)"),
    ]
    assert tables_in(summary) == {heading: rows for heading, rows in tables_in(text).items() if heading != EVERY}

    result = report("p.folded", "--all-frames", "-o", "p.txt")
    for table in tables_in(result.stderr)[NATIVE], tables_in((report.directory / "p.txt").read_text())[EVERY]:
        assert table[0] == Row(60, 60, "-", "0x4970 (libz.so.1)")


def test_a_comparison_gives_unnamed_frames_to_their_callers_too(report):
    report.save("old.folded", STRIPPED)
    report.save("new.folded", STRIPPED.replace("0x4970 (libz.so.1) 60", "0x4a00 (libz.so.1) 160"))
    arguments = "new.folded", "--base", "old.folded", "-F", 100, "--compare", "totals"
    for text in report.text(*arguments), report(*arguments, "-o", "p.html").stderr:
        assert re.search(r"NATIVE FUNCTION\n +\+1\.0000 .* deflate \(libz.so.1\)\n", text)
        assert not UNNAMED.search(text)
    assert "0x4a00 (libz.so.1)" in report.text(*arguments, "--all-frames")


def test_unnamed_frames_without_any_caller_are_one_row_for_their_library(report):
    report.save("p.folded", "0x10 (libz.so.1) 1\n0x20 (libz.so.1);0x30 (libz.so.1) 1\n")
    assert tables_in(report("p.folded", "-o", "p.html").stderr) == {"FUNCTION": [Row(100, 100, "-", "[libz.so.1]")]}


def test_long_native_names_are_shortened_and_stay_apart(report):
    arguments = ", ".join(["alloc::vec::Vec<polars_core::frame::DataFrame, alloc::alloc::Global>"] * 20)
    stacks = [f"{MAIN};rayon::join<{arguments}, {last}> (polars.so) {n}\n" for last, n in [("u8", 3), ("u16", 1)]]
    report.save("p.folded", "".join(stacks))
    report.save("base.folded", f"{MAIN} 1\n")
    texts = report.text("p.folded"), report("p.folded", "-o", "p.html").stderr
    for text in texts:
        first, second = tables_in(text)[NATIVE]
        assert (first.first, second.first) == (75, 25)
        assert re.fullmatch(r"rayon::join<\.\.\.> #\w{6} \(polars.so\)", first.name)
        assert first.name != second.name
    for text in *texts, report.text("p.folded", "--base", "base.folded"):
        assert first.name in text
        assert max(map(len, text.splitlines())) < 160
    assert arguments in report("p.folded", "-o", "-").stdout


def test_report_sorts_the_tables(report):
    report.save("p.pb", cpu({"main;work": 6, "main;work;add": 1, "main": 3}))
    report.save("base.pb", cpu({"main;work": 1, "main;work;add": 2, "main": 1}))
    for key, expected in ("self", "work main add"), ("total", "main work add"), ("name", "add main work"):
        rows = tables_in(report.text("p.pb", "--sort", key))[f"EVERY FUNCTION, by {key}"]
        assert [name.split()[0] for name in names(rows)] == expected.split()
        assert (
            re.findall(r"(\w+) \(app.py\)", report.text("p.pb", "--base", "base.pb", "--sort", key)) == expected.split()
        )
    summary = report("p.pb", "--sort", "total", "-o", "p.html").stderr
    assert tables_in(summary)[FUNCTIONS][0] == Row(30, 100, "1", "main (app.py)")
    assert "use self, total or name" in report("p.pb", "--sort", "size", status=2).stderr


def test_report_drops_native_frames_after_it_has_matched_them(report):
    report.save(
        "p.folded",
        "python3 a.py;f (a.py:1);shop.g (g.pyx:2);qsort (libc.so.6);key (a.py:5);schedule_[k];[off-CPU] 1\n"
        "python3 a.py;f (a.py:1);[native stack incomplete];dgemm (libblas.so) 2\n"
        "python3 a.py;f (a.py:1);[garbage collection];visit (python3.11) 4\n"
        "python3 a.py;start (libblas.so) 8\n"
        "start (libblas.so) 16\n",
    )
    assert report.counts("p.folded", "--no-native") == {
        "python3 a.py;f (a.py:1);key (a.py:5);[off-CPU]": 1,
        "python3 a.py;f (a.py:1)": 2,
        "python3 a.py;f (a.py:1);[garbage collection]": 4,
        "python3 a.py;[no Python frames]": 8,
        "[no Python frames]": 16,
    }
    assert report.counts("p.folded", "--no-native", "--match", "dgemm") == {"python3 a.py;f (a.py:1)": 2}
    assert NATIVE not in report.text("p.folded", "--no-native")


def test_imports_and_the_collector_have_rows_by_total(report):
    module = "<module> (/venv/site-packages/pandas/__init__.py:1)"
    report.save(
        "p.folded",
        f"{MAIN};import pandas;{module};import pandas.core;{module};import numpy;{module} 50\n"
        f"{MAIN};import tiny;{module} 1\n"
        f"{MAIN};[garbage collection];visit (python3.11) 49\n",
    )
    rows = tables_in(report.text("p.folded"))[OTHER_WORK]
    assert [(row.second, row.name) for row in rows] == [
        (50, "import numpy"),
        (50, "import pandas"),
        (49, "[garbage collection]"),
    ]


def test_an_application_in_site_packages_is_found_or_named(harness, python, report):
    package = harness.directory / "site-packages/shop"
    package.mkdir(parents=True)
    (package / "__main__.py").write_text("import helper\ndef run():\n    helper.spin()\nrun()\n")
    (package.parent / "helper.py").write_text("def spin():\n    sum(n for n in range(3_000_000))\n")
    profile = harness.record(
        python, "-m", "shop", options=["-o", report.directory / "p.pb.gz"], env={"PYTHONPATH": str(package.parent)}
    )
    assert "The installed package shop is taken for your code" in profile.stderr
    assert tables_in(profile.stderr)[OWN_CODE][0][2:] == ("3", "run (shop/__main__.py)")
    text = report.text("p.pb.gz", "--own-code", "helper")
    assert "is taken for" not in text
    assert {name.split()[-1] for name in names(tables_in(text)[OWN_CODE])} == {"(helper.py)"}
