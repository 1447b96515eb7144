"""Two threads whose work comes in a known order, with a sleep in it."""

import threading
import time

import truth


def first():
    truth.spin("first")


def second():
    truth.spin("second")


def third():
    truth.spin("third")


def aside():
    truth.spin("aside")


def story():
    first()
    second()
    time.sleep(0.3)
    third()


story()
thread = threading.Thread(target=aside)
thread.start()
thread.join()
