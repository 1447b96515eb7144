"""A small shop for `make demo`: a few processes that take orders, keep the books and archive them."""

from __future__ import annotations

import asyncio
import json
import random
import re
import subprocess
import sys
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from fractions import Fraction

SECONDS = 4
ORDER_LINE = re.compile(r"(?P<customer>\w+) buys (?P<count>\d+) x (?P<item>[\w ]+) at (?P<cents>\d+)")
ITEMS = ("green tea", "oolong", "teapot", "strainer", "biscuits")


@dataclass
class Order:
    customer: str
    item: str
    count: int
    cents: int

    @classmethod
    def parse(cls, line: str) -> Order:
        match = ORDER_LINE.fullmatch(line)
        assert match
        return cls(match["customer"], match["item"], int(match["count"]), int(match["cents"]))

    def price(self) -> Fraction:
        discount = Fraction(9, 10) if self.count > 5 else 1
        return Fraction(self.count * self.cents, 100) * discount


def incoming(count: int) -> Iterator[str]:
    for _ in range(count):
        item = random.choice(ITEMS)
        yield f"customer{random.randrange(50)} buys {random.randint(1, 9)} x {item} at {random.randint(99, 2999)}"


class Book:
    def __init__(self, count: int) -> None:
        self.orders = [Order.parse(line) for line in incoming(count)]

    def balance(self, customer: str) -> Fraction:
        return sum((order.price() for order in self.orders if order.customer == customer), Fraction())

    def best_customers(self) -> list[str]:
        return sorted({order.customer for order in self.orders}, key=self.balance)[-3:]


def for_a_while(job: Callable[[], object]) -> None:
    end = time.monotonic() + SECONDS
    while time.monotonic() < end:
        job()


async def take_order(line: str) -> str:
    order = Order.parse(line)
    await asyncio.sleep(0)
    return json.dumps(asdict(order))


async def serve() -> None:
    await asyncio.gather(*map(take_order, incoming(500)))


def keep_books() -> None:
    Book(1000).best_customers()


def archive() -> None:
    """zlib releases the GIL, so this runs beside keep_books()."""
    ledger = "\n".join(incoming(5000)).encode()
    for_a_while(lambda: zlib.compress(ledger, 9))


def main() -> None:
    if sys.argv[1:] == ["storefront"]:
        for_a_while(lambda: asyncio.run(serve()))
        return
    storefronts = [subprocess.Popen([sys.executable, "-B", "-m", "shop", "storefront"], cwd=sys.path[0]) for _ in "12"]
    threading.Thread(target=archive).start()
    for_a_while(keep_books)
    for storefront in storefronts:
        storefront.wait()


if __name__ == "__main__":
    main()
