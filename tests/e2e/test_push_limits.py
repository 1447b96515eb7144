"""What is pushed keeps to the receivers' limits and rules, and still adds up."""

import pytest
from pushers import Pusher, losses, sample, stacks_of, total_of, wide_window, window
from receivers import PASS, SERVICE, Answer, both_protocols

MIB = 1 << 20


def push(harness, receiver, protocol, *windows, **options):
    return Pusher(harness, protocol, receiver.url, **options).submit(*windows).drain()


@both_protocols
def test_more_samples_than_one_profile_may_have_are_split(harness, receiver, protocol):
    made = window([sample(f"f{i // 200}", f"g{i % 200}") for i in range(33000)])
    push(harness, receiver, protocol, made)
    assert [len(profile["samples"]) for profile in receiver.profiles()] == [16000, 16000, 1000]
    assert receiver.stacks() == stacks_of(made)


@both_protocols
def test_more_bytes_than_one_profile_may_have_are_split(harness, receiver, protocol):
    made = window([sample(f"{i}" + "x" * 2000) for i in range(2500)])
    push(harness, receiver, protocol, made)
    sizes = [request["bytes"] for request in receiver.accepted()]
    assert sum(sizes) > 4 * MIB and max(sizes) <= MIB and len(sizes) <= 7
    assert receiver.stacks() == stacks_of(made)


@both_protocols
def test_a_413_makes_requests_smaller_for_later_windows_too(harness, receiver, protocol):
    receiver.policy = lambda request: Answer(413) if len(request.body) > 2500 else PASS
    first, second = wide_window("a", 2000), wide_window("b", 2000)
    pusher = Pusher(harness, protocol, receiver.url).submit(first).wait_for("samples_sent", total_of(first))
    refused = pusher.counters()["requests_too_large"]
    assert refused >= 2
    assert pusher.submit(second).drain()["requests_too_large"] <= refused + 1
    assert receiver.stacks() == stacks_of(first, second)


@both_protocols
def test_even_a_small_window_is_split_after_a_413(harness, receiver, protocol):
    receiver.script = [Answer(413)]
    made = wide_window("f", 2)
    assert push(harness, receiver, protocol, made)["requests"] == 3
    assert receiver.stacks() == stacks_of(made)


def test_a_stack_that_is_too_large_alone_costs_only_itself(harness, receiver):
    receiver.policy = lambda request: Answer(413) if len(request.body) > 3000 else PASS
    small, huge = [sample(f"f{i}") for i in range(20)], sample(*(f"g{i}" for i in range(900)), count=7)
    counters = push(harness, receiver, "otlp", window([*small[:10], huge, *small[10:]]))
    assert losses(counters) == {"rejected": 7}
    assert receiver.stacks() == stacks_of(window(small))


def test_a_receiver_for_which_everything_is_too_large_is_not_flooded(harness, receiver):
    made = wide_window("f", 5000)
    assert losses(push(harness, receiver.always(Answer(413)), "otlp", made)) == {"rejected": total_of(made)}
    assert len(receiver.requests) < 25


@pytest.mark.parametrize("frames, shortened", [(999, False), (1000, True), (2100, True)])
def test_pyroscope_gets_the_innermost_frames_of_a_deep_stack(harness, receiver, frames, shortened):
    names = [f"f{i}" for i in range(frames)]
    counters = push(harness, receiver, "pyroscope", window([sample(*names, count=3)]))
    assert receiver.stacks() == {("python app.py", *(["[truncated]", *names[-998:]] if shortened else names)): 3}
    assert counters["samples_shortened"] == 3 * shortened


@pytest.mark.parametrize("protocol, expired", [("pyroscope", {"expired": 2}), ("otlp", {})])
def test_only_pyroscope_has_an_age_limit(harness, receiver, protocol, expired):
    old, recent = window([sample("old", count=2)], age=4200), window([sample("recent")], age=3500)
    assert losses(push(harness, receiver, protocol, old, recent)) == expired
    assert receiver.stacks(refused=len(expired)) == (stacks_of(recent) if expired else stacks_of(old, recent))


@both_protocols
def test_processes_and_threads_share_their_service(harness, receiver, protocol):
    labels = [{"service": f"s{i % 2}", "pid": str(i), "tid": str(i), "thread": f"Thread-{i}"} for i in range(6000)]
    push(harness, receiver, protocol, window([sample("work", **each) for each in labels]))
    profiles = receiver.profiles()
    totals = [(each["labels"][SERVICE[protocol]], sum(s["count"] for s in each["samples"])) for each in profiles]
    assert totals == [("s0", 3000), ("s1", 3000)]
    expected = {"process.pid": "#0", "thread.id": "#0", "thread.name": "Thread-0"} if protocol == "otlp" else {}
    assert profiles[0]["samples"][0]["labels"] == expected


def test_one_host_cannot_use_up_the_series_of_a_tenant(harness, receiver):
    windows = [window([sample("work", service=f"s{k}-{i}", env="prod") for i in range(2000)]) for k in range(3)]
    known = window([sample("known", service="s0-1", env="prod")])
    counters = push(harness, receiver, "pyroscope", *windows, known)
    series = [profile["labels"] for profile in receiver.profiles()]
    assert len({labels["service_name"] for labels in series}) == 501
    assert series[-2] == {"__name__": "process_cpu", "service_name": "other", "host": "h", "env": "prod"}
    assert series[-1]["service_name"] == "s0-1"
    assert counters["samples_regrouped"] == 5500
    assert receiver.stacks() == stacks_of(*windows, known)


def test_labels_are_made_valid_for_pyroscope(harness, receiver):
    odd = {"a.b": "1", "a_b": "2", "9lives": "3", "__name__": "4", "service_name": "5", "empty": "", "b" * 2000: "6"}
    many = {f"z{i:02}": "7" for i in range(40)}
    push(harness, receiver, "pyroscope", window([sample("work", service="x" + "é" * 2000, pod_uid="p", **odd, **many)]))
    (profile,) = receiver.profiles()
    assert profile["labels"] == {
        "__name__": "process_cpu",
        "service_name": "x" + "é" * 1023,
        "host": "h",
        "pod_uid": "p",
        "a_b": "1",
        "label_9lives": "3",
        "label___name__": "4",
        "b" * 1024: "6",
    } | dict(list(many.items())[:20])


def test_labels_get_the_names_of_opentelemetry(harness, receiver):
    labels = {"container_id": "c", "pod_uid": "p", "python_version": "3.13.1", "systemd_unit": "u", "team.name": "t"}
    push(harness, receiver, "otlp", window([sample("work", **labels, **{"host.name": "twice"})]))
    (profile,) = receiver.profiles()
    assert profile["labels"] == {
        "host.name": "h",
        "service.name": "shop",
        "container.id": "c",
        "k8s.pod.uid": "p",
        "process.runtime.version": "3.13.1",
        "systemd_unit": "u",
        "team.name": "t",
    }


def test_each_otlp_profile_has_an_id_of_its_own(harness, receiver):
    windows = [window([sample(f"f{i}", service=f"s{i % 3}") for i in range(400)]) for _ in range(2)]
    push(harness, receiver, "otlp", *windows, request_bytes=2048)
    ids = [profile["id"] for profile in receiver.profiles()]
    assert len(set(ids)) == len(ids) > 12 and all(ids)


@both_protocols
def test_the_gil_and_the_state_of_a_thread_make_no_series(harness, receiver, protocol):
    labels = [{}, {"gil": "held"}, {"state": "disk"}]
    Pusher(harness, protocol, receiver.url).submit(window([sample("work", **each) for each in labels])).drain()
    (profile,) = receiver.profiles()
    assert not profile["labels"].keys() & {"gil", "state"}
    assert [each["labels"] for each in profile["samples"]] == (labels if protocol == "otlp" else [{}])
