"""usage: real_world.py PACKAGE. Runs a typical job of that package for 0.6 s of CPU time."""

import sys
import time

from truth import wait_for_go


def with_numpy():
    import numpy

    random = numpy.random.default_rng(1)

    def work():
        numbers = random.normal(size=(300, 300))
        numpy.fft.fft(numpy.sort(numpy.exp(numbers @ numbers.T / 300), axis=1)).sum()

    return work


def with_pandas():
    import io

    import pandas

    text = "k,v,t\n" + "".join(f"k{i % 97},{i},2024-01-{i % 28 + 1:02}\n" for i in range(20000))

    def work():
        table = pandas.read_csv(io.StringIO(text), parse_dates=["t"])
        table.merge(table.groupby("k").v.mean().reset_index(), on="k").sort_values("t").k.map(str.upper)

    return work


def with_lxml():
    from lxml import etree

    text = "<a>" + "<b c='1'><d>text</d></b>" * 3000 + "</a>"

    def work():
        root = etree.fromstring(text)
        return [element.get("c") for element in root.xpath("//b[d]")], etree.tostring(root)

    return work


def with_uvloop():
    import asyncio
    import socket

    import uvloop

    async def chat():
        (reader, first), (_, second) = [await asyncio.open_connection(sock=end) for end in socket.socketpair()]
        for _ in range(1000):
            second.write(b"line\n")
            await reader.readline()
        first.close()
        second.close()

    return lambda: uvloop.run(chat())


def with_gevent():
    import gevent
    import gevent.queue

    def relay(queue):
        for number in range(200):
            queue.put(sum(range(number * 5)))
            gevent.sleep(0)
            queue.get()

    return lambda: gevent.joinall([gevent.spawn(relay, gevent.queue.Queue()) for _ in range(10)])


def with_pydantic_core():
    from pydantic_core import SchemaValidator, core_schema

    checked = core_schema.no_info_after_validator_function(lambda number: number + 1, core_schema.int_schema())
    validator = SchemaValidator(core_schema.list_schema(core_schema.dict_schema(core_schema.str_schema(), checked)))
    text = "[" + ",".join(['{"a": 1, "b": "2"}'] * 2000) + "]"
    return lambda: validator.validate_json(text)


job = globals()[f"with_{sys.argv[1]}"]()
job()
wait_for_go()
end = time.thread_time() + 0.6
while time.thread_time() < end:
    job()
