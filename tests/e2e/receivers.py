"""Receivers on loopback: the Go program in tests/receivers, behind a proxy that can inject faults."""

import hashlib
import http.client
import http.server
import json
import socket
import ssl
import subprocess
import threading
import time
from collections import Counter
from dataclasses import dataclass, field

import pytest
from support import CACHE, ROOT, cached, run, tool, unavailable

SOURCES = ROOT / "tests" / "receivers"
PATHS = {"pyroscope": "/push.v1.PusherService/Push", "otlp": "/v1development/profiles"}
SERVICE = {"pyroscope": "service_name", "otlp": "service.name"}
NO_PROXY = {"no_proxy": "*"}

both_protocols = pytest.mark.parametrize("protocol", PATHS)


def program():
    def build(directory):
        tool("go")
        result = subprocess.run([SOURCES / "build", directory / "receivers"], capture_output=True, text=True)
        if result.returncode:
            unavailable(f"tests/receivers, which needs Go 1.26 ({result.stderr.strip()[-600:]})")

    key = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(SOURCES.iterdir()))).hexdigest()[:12]
    return cached(CACHE / "receivers" / key, build) / "receivers"


@dataclass
class Answer:
    status: int
    body: bytes = b""
    headers: dict = field(default_factory=dict)


@dataclass
class Request:
    path: str
    headers: http.client.HTTPMessage
    body: bytes
    time: float


# Besides an Answer, a proxy's policy may return one of these.
PASS, HANG, HANG_UP = None, "hang", "hang up"


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        answer = self.server.receiver.answer(Request(self.path, self.headers, body, time.monotonic()))
        if answer == HANG:
            self.rfile.read(1)
        if answer in (HANG, HANG_UP):
            self.close_connection = True
            return
        self.send_response(answer.status)
        for name, value in (answer.headers | {"Content-Length": len(answer.body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer.body)

    def log_message(self, *_):
        pass


class Proxy(http.server.ThreadingHTTPServer):
    def handle_error(self, *_):
        """krait hangs up on a certificate that it does not trust, and on an answer that is too long."""


class Receiver:
    """The next requests get the answers in `script`, and those after them what `policy(request)` says."""

    def __init__(self, harness, certificate=None):
        self.port = int(harness.start(program()).stdout.readline())
        self.script = []
        self.policy = lambda request: PASS
        self.requests = []
        self.proxy = Proxy(("127.0.0.1", 0), Handler)
        self.proxy.receiver = self
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.proxy.socket = context.wrap_socket(self.proxy.socket, server_side=True)
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.proxy.server_port}"
        threading.Thread(target=self.proxy.serve_forever, args=[0.02], daemon=True).start()

    def close(self):
        self.proxy.shutdown()
        self.proxy.server_close()

    def always(self, answer):
        self.policy = lambda request: answer
        return self

    def call(self, method, path, body=None, headers=()):
        connection = http.client.HTTPConnection("127.0.0.1", self.port)
        connection.request(method, path, body, dict(headers))
        response = connection.getresponse()
        answer = Answer(response.status, response.read(), {"Content-Type": response.getheader("Content-Type")})
        connection.close()
        return answer

    def answer(self, request):
        answer = self.script.pop(0) if self.script else self.policy(request)
        self.requests.append(request)
        return answer or self.call("POST", request.path, request.body, request.headers)

    def accepted(self, refused=0):
        """The requests that passed the proxy, decoded. All but `refused` of them must have been valid."""
        received = json.loads(self.call("GET", "/received").body)
        assert len(received["refusals"]) == refused, received["refusals"]
        return received["requests"]

    def read_pprof(self, path):
        return json.loads(self.call("POST", "/pprof", path.read_bytes()).body)

    def profiles(self, refused=0):
        return [profile for request in self.accepted(refused) for profile in request["profiles"]]

    def stacks(self, refused=0):
        """Returns the samples of each stack, with only the names of its functions."""
        counts = Counter()
        for profile in self.profiles(refused):
            for sample in profile["samples"]:
                counts[tuple(frame.rsplit(" ", 1)[0] for frame in sample["stack"])] += sample["count"]
        return counts


@pytest.fixture
def nobody():
    """The URL of a port that refuses connections. It stays bound, so that no other process can take it."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"


@pytest.fixture
def new_receiver(harness):
    made = []

    def make(**options):
        made.append(Receiver(harness, **options))
        return made[-1]

    yield make
    for each in made:
        each.close()


@pytest.fixture
def receiver(new_receiver):
    return new_receiver()


def certify(directory, name, address="127.0.0.1"):
    """Returns two files: a new CA's certificate, and a server's key with a certificate that this CA has signed."""
    authority, key, server = (directory / f"{name}-{part}.pem" for part in ("ca", "ca-key", "server"))
    request = [tool("openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    run(*request, "-subj", f"/CN={name}", "-keyout", key, "-out", authority)
    request += ["-CA", authority, "-CAkey", key, "-subj", "/CN=server", "-addext", f"subjectAltName=IP:{address}"]
    server.write_text(run(*request, "-addext", "basicConstraints=CA:FALSE", "-keyout", "-"))
    return authority, server
