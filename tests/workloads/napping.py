"""Works and sleeps by turns until it is ended, while another thread waits all along."""

import os
import threading
import time

import truth


def nap():
    time.sleep(0.02)


def stand_by():
    threading.Event().wait()


threading.Thread(target=stand_by, daemon=True).start()
truth.tell("ready", os.getpid())
while True:
    truth.burn(0.01)
    nap()
