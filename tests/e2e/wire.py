"""Protocol buffers, read and written by field numbers alone."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import Any


def read_number(data: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while True:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return value, at


def read_numbers(data: bytes) -> Iterator[int]:
    at = 0
    while at < len(data):
        value, at = read_number(data, at)
        yield value


def read_fields(data: bytes) -> dict[int, list[Any]]:
    """The values of each field of a protocol buffer. One that is absent has none."""
    fields: dict[int, list[Any]] = defaultdict(list)
    at = 0
    while at < len(data):
        key, at = read_number(data, at)
        value, at = read_number(data, at)
        if key & 7 == 2:
            fields[key >> 3].append(data[at : at + value])
            at += value
        else:
            fields[key >> 3].append(value)
    return fields


def varint(number: int) -> bytes:
    number &= 2**64 - 1
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(tag: int, value: int | bytes) -> bytes:
    if isinstance(value, int):
        return varint(tag << 3) + varint(value)
    return varint(tag << 3 | 2) + varint(len(value)) + value


def message(*fields: tuple[int, int | bytes]) -> bytes:
    """Encodes a message from pairs of a field number and an int or bytes."""
    return b"".join(field(*pair) for pair in fields)
