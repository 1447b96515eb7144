"""A WSGI application with an endpoint that compresses. Each answer is the CPU time that the compression took."""

import os
import time
import zlib

# Of four symbols, which are slow to compress to little. With random bytes, a twentieth of the time goes to the output.
DATA = bytes(byte % 4 for byte in os.urandom(1 << 16))


def endpoint():
    start = time.thread_time()
    zlib.compress(DATA)
    return time.thread_time() - start


def application(_, start_response):
    time.sleep(0.001)
    body = f"{endpoint()} {os.getpid()}".encode()
    start_response("200 OK", [("Content-Length", str(len(body)))])
    return [body]
