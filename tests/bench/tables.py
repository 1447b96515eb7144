"""Results as Markdown."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Iterable, Sequence


def figure(value: float) -> str:
    """With about three digits."""
    return f"{value:,.{0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 2 if abs(value) >= 1 else 3}f}"


def spread(values: Iterable[float], show: Callable[[float], str] = figure) -> str:
    ordered = sorted(values)
    middle = show(statistics.median(ordered))
    return f"{middle} ({show(ordered[0])} to {show(ordered[-1])})" if len(ordered) > 1 else middle


def print_row(*cells: str) -> None:
    print("| " + " | ".join(cell.replace("|", "/") for cell in cells) + " |", flush=True)


def print_head(title: str, columns: Sequence[str]) -> None:
    print(f"\n## {title}\n")
    print_row(*columns)
    print("|---" * len(columns) + "|")


def print_target(what: str, value: float, limit: float, unit: str = "", as_fraction: bool = False) -> None:
    shown, most = (f"1/{1 / value:.1f}", f"1/{1 / limit:g}") if as_fraction else (figure(value), f"{limit:g}")
    print(f"- {what}: {shown}{unit} (target at most {most}{unit}: {'met' if value <= limit else 'MISSED'})", flush=True)
