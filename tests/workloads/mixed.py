"""Python, sorted(key=), Python, Cython, a Python callback, and zlib with the GIL released. Then Cython on its own."""

import os
import time
import zlib

from shop import ledger
from truth import burn, tell, wait_for_go

DATA = os.urandom(1 << 20)


def callback():
    start = time.thread_time()
    while time.thread_time() - start < 0.2:
        zlib.compress(DATA)
    tell("callback", time.thread_time() - start)


def key(book):
    return book.audit(callback)


def main():
    sorted([ledger.Book()], key=key)
    start = time.thread_time()
    ledger.Book().balance(0.2)
    tell("balance", time.thread_time() - start)
    ledger.descend(2, lambda: burn(0.1))


wait_for_go()
main()
