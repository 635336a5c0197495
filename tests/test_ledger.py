"""The path from records to a step's counts."""

import math
from itertools import repeat

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from twin.alerts.rules import CANARY_SID
from twin.controller.ledger import Ledger
from twin.controller.tally import group, tally
from twin.errors import InputError
from twin.rpc.controller_pb2 import Step
from twin.rpc.records_pb2 import Event, Report, Sample
from twin.streaming.windows import Windows


def report(number, boot="a"):
    return Report(node="web", boot=boot, number=number, events=[Event(time=number)], sample=Sample(mark=number))


@settings(derandomize=True)
@given(st.lists(st.sampled_from(["send", "lose", "repeat", "replay"]), max_size=30))
def test_each_record_counts_once_and_each_loss_is_told(fates):
    ledger, delivered, number = Ledger(), [], 0
    ledger.record(keep_events=True)
    for fate in [*fates, "send"]:
        number += fate in ("send", "lose")
        delivered += [number] * (fate == "send")
        for sent in {"send": [number], "lose": [], "repeat": delivered[-1:], "replay": delivered}[fate]:
            ledger.add(report(sent))
    assert [event.time for _, event in ledger.take_events(1e9)] == delivered
    assert bool(ledger.take_faults()) == ("lose" in fates)


def test_a_restarted_agent_is_a_fault_and_its_old_records_do_not_come_back():
    ledger = Ledger()
    ledger.record(keep_events=True)
    for _ in range(2):
        for number, boot in [(1, "a"), (2, "a"), (1, "b")]:
            ledger.add(report(number, boot))
    assert len(ledger.take_events(1e9)) == 3
    assert ledger.take_faults() == ["web: its agent was restarted"]


def test_a_step_waits_for_the_samples_of_its_own_mark():
    ledger = Ledger()
    ledger.add(report(1))
    assert ledger.samples(2, ["web"], 0.01) == {}
    ledger.add(report(2))
    assert ledger.samples(2, ["web"], 0.01).keys() == {"web"}


def test_events_go_to_the_step_of_their_own_time():
    ledger = Ledger()
    ledger.record(keep_events=True)
    ledger.add(Report(node="web", number=1, events=[Event(time=time) for time in (2.0, 0.5, 1.0)]))
    assert [[event.time for _, event in ledger.take_events(end)] for end in (1, 2, 3)] == [[0.5], [1.0], [2.0]]


def test_a_caller_that_takes_no_step_cannot_fill_the_memory():
    ledger = Ledger(most_events=10)
    ledger.record(keep_events=True)
    for number in range(1, 101):
        ledger.add(report(number))
    kept = [event.time for _, event in ledger.take_events(1e9)]
    assert len(kept) <= 10 and kept[-5:] == [96, 97, 98, 99, 100]
    assert "oldest were dropped" in ledger.take_faults()[0]


def test_alerts_are_weighted_and_canaries_never_count():
    def alert(time, priority, sid=1):
        return "gateway", Event(time=time, alert={"sid": sid, "priority": priority, "destination": "10.0.0.2"})

    step = Step(start=10, end=11)
    events = [*(alert(10.5, priority) for priority in (1, 2, 3, 4, 0)), alert(9.9, 1), alert(10.5, 3, CANARY_SID)]
    tally(step, events, {"10.0.0.2": "web"}, {}, 0)
    assert (step.alerts, step.count, step.unclocked, dict(step.by_node)) == (4 + 3 + 2 + 1 + 1, 5, 1, {"web": 5})


def test_events_that_are_alike_are_told_apart_by_a_recovery_and_an_episodes_start():
    alert = {"sid": 1, "class_name": "icmp-event", "source": "a", "destination": "b"}
    kinds = [{"alert": alert}, {"request": {"outcome": "served"}}, {"move": {}}]
    events = [("gateway", Event(time=time, **kind)) for time in (9.0, 9.5, 10.0, 10.4, 10.5, 10.6) for kind in kinds]
    step = Step(start=10, end=11)
    tally(step, events, {"a": "web", "b": "files"}, {"web": 10.5}, 9.5)
    assert (step.count, step.unclocked, dict(step.by_node)) == (4, 2, {"web": 2, "files": 4})
    assert dict(step.by_node_class) == {"web/icmp-event": 2, "files/icmp-event": 4}
    assert (step.served, len(step.moves)) == (5, 5)


def answer(node, number, mark, *times, boot="", faults=()):
    events = [Event(time=time, alert={"sid": 1}) for time in times]
    return Report(node=node, boot=node + boot, number=number, events=events, sample=Sample(mark=mark, faults=faults))


def streamed(reports, cuts=None, seconds=1):
    """The steps that have come out, when the records are read in batches that end at `cuts`."""
    windows, steps = Windows(seconds, ["a", "b"]), []
    for index, each in enumerate(reports):
        if (earliest := windows.admit(each)) is not None:
            windows.count(earliest, group(zip(repeat(each.node), each.events), windows.slot))
        if cuts is None or index in cuts or index == len(reports) - 1:
            steps += [windows.fill(step, groups, {}) for step, groups in windows.take()]
    return steps


def test_a_stream_joins_at_any_record_and_closes_a_step_when_the_last_sensor_is_past_it():
    joined = [answer("b", 70, 98.5, 98.4), answer("a", 41, 99.5, 99.4), answer("b", 71, 99.5, 100.1)]
    reports = [*joined, answer("a", 42, 101, 99.9, 100.0, 101.0), answer("b", 72, 100.9), answer("b", 73, 102.5)]
    assert streamed(reports[:-1]) == []
    assert [(step.start, step.count, step.unclocked, step.complete) for step in streamed(reports)] == [
        (100, 2, 0, True)
    ]


def test_a_silent_sensor_holds_a_step_up_only_until_a_much_later_mark():
    reports = [answer(node, number, 30 * number) for number in (1, 2, 3) for node in "ab"]
    reports += [answer("a", 4, 120), answer("a", 5, 150), answer("b", 4, 150, 100.0, 125.0)]
    assert [step.complete for step in streamed(reports[:-2], seconds=30)] == [True]
    steps = streamed(reports, seconds=30)
    assert [list(step.faults) for step in steps] == [[], ["nothing came through Kafka from b"], []]
    assert [(step.count, step.unclocked) for step in steps] == [(0, 0), (0, 0), (1, 1)]


@pytest.mark.parametrize("never", [math.inf, -math.inf, math.nan, 1e308, -1])
def test_an_impossible_mark_is_a_lost_record_and_an_impossible_event_is_in_no_step(never):
    reports = [answer(node, number, 100 + number, 99.5 + number, never) for number in range(1, 9) for node in "ab"]
    lost = streamed([*reports[:8], *reports[9:]], seconds=0.5)
    reports[8].sample.mark = never
    assert streamed(reports, seconds=0.5) == lost
    assert [step.count + step.unclocked for step in lost if step.complete] == [0, 2, 0, 2, 0, 2]


def test_a_stream_refuses_a_clock_that_jumps_by_years():
    with pytest.raises(InputError, match="jumps by more than"):
        streamed([answer(node, number, mark) for number, mark in enumerate([100, 101, 1e9], 1) for node in "ab"])


def test_a_stream_refuses_another_topologys_records():
    with pytest.raises(InputError, match="'c', which is no node"):
        streamed([answer("c", 1, 1)])


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from(["send"] * 6 + ["lose", "repeat", "restart"]), min_size=24, max_size=24),
    st.sets(st.integers(0, 50)),
    st.sampled_from([0.5, 1, 2.5]),
)
def test_a_streamed_step_is_whole_or_marked_however_the_batches_fall(fates, cuts, seconds):
    reports, times, boots, numbers = [], [], dict.fromkeys("ab", ""), dict.fromkeys("ab", 0)
    for index, fate in enumerate(["send"] * 4 + fates + ["send"] * 8):
        node, mark = "ab"[index % 2], 100 + index // 2 * 0.95
        numbers[node] += 1
        times += (own := [mark - 0.6, mark - 0.01, mark + 0.2])
        reports += [answer(node, numbers[node], mark, *own, boot=boots[node])] * {"send": 1, "repeat": 2}.get(fate, 0)
        if fate == "restart":
            boots[node], numbers[node] = str(index), 0
    steps = streamed(reports, cuts, seconds)
    assert steps == streamed(reports, seconds=seconds)
    assert [step.end for step in steps[:-1]] == [step.start for step in steps[1:]]
    assert all(step.complete for step in steps) or {"lose", "restart"} & set(fates)
    assert steps[-1].end > 113
    for step in steps:
        assert not step.complete or step.count == sum(step.start <= time < step.end for time in times)
