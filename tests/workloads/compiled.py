"""For Nuitka to compile: work in compiled functions, and in an interpreted one that they call."""

import time

import truth


def squares():
    total = 0
    for i in range(20_000):
        total += i * i
    return total


def rounds():
    start = time.thread_time()
    while time.thread_time() - start < 0.3:
        yield squares()
    truth.tell("squares", time.thread_time() - start)


def main():
    list(rounds())
    truth.spin("interpreted", 0.2)


truth.wait_for_go()
main()
