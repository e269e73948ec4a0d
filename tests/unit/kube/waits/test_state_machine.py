"""The wait loop over arbitrary histories and faults. NIGHTRIG_TEST_EXAMPLES asks for more of them."""

import asyncio
import collections
import contextlib
import math
import os
import random
from types import SimpleNamespace

from nightrig.kube import objects
from nightrig.kube.api import errors
from nightrig.kube.api.kinds import POD, Target
from nightrig.kube.waits import conditions, loop
from nightrig.kube.waits.spec import EndReason, Wait
from tests.support.faults import model, oracle

# No sum of some of these equals another, so that nothing happens at the very moment at which a hold or the wait ends.
PAUSES = [0, 0, 0.31, 0.31, 1.7, 1.7, 6.1, 23.3]
HOLD, DEADLINE = 5.005, model.START + 50.003
PHASES = ["Pending", "Running"] * 4 + ["Succeeded", "Succeeded", "Failed", "Failed", None]
GOALS = [("Running",), ("Running",), ("Running", "Succeeded"), ("Running", "Pending", "Running"), ("gone",)]
STEPS = 10
STALL_SECONDS = 6  # What a stall costs the last look.


def condition(phase):
    return "delete" if phase == "gone" else lambda pod: pod["status"]["phase"] == phase


class Waiting:
    """One wait, and the rules by which its world may change. `diary` says which were followed."""

    def __init__(self, seed, monkeypatch):
        self.pick, self.loop, self.diary = random.Random(seed).choice, model.VirtualLoop(), []
        name, until = self.pick(["a", ""]), self.pick(GOALS)
        hold = 0 if name and until == ("gone",) else self.pick([0, HOLD])
        story = self.story = oracle.Story(name, until, self.pick(["Failed", ""]), hold, self.pick([True, False]))
        monkeypatch.setattr(loop, "time", SimpleNamespace(time=self.loop.time))
        monkeypatch.setattr(loop, "WATCH_SECONDS", self.pick([30, 7]))
        monkeypatch.setattr(loop, "_QUIET_SECONDS", loop.WATCH_SECONDS)
        monkeypatch.setattr(errors, "random", random.Random(seed))
        self.server = model.Server(self.loop.time)
        self.server.write("guard", "Pending")
        self.server.write("a", "Pending")
        common = {"since": "2", "began": model.START, "deadline": DEADLINE}
        self.waits = [
            Wait(
                target=Target(POD, name=story.name, uids=("2",) if story.name else ()),
                until=list(map(condition, story.until)),
                fail_on=[condition(story.fail_on)] if story.fail_on else [],
                stable_for=story.stable_for,
                any_one=story.any_one,
                **common,
            )
        ]
        if self.pick([True, False, False]):
            guard = {"until": [conditions.never], "fail_on": [condition("Failed")], "is_guard": True}
            self.waits.append(Wait(target=Target(POD, name="guard", uids=("1",)), **guard, **common))
        self.faults, self.outage = 0, 0
        self.start()

    def start(self):
        async def follow():
            outcomes = await loop.follow(self.waits, lambda target: model.Stream(self.server, target))
            return outcomes[0], self.loop.time()

        self.task = self.loop.create_task(follow())

    def run(self):
        faults = self.pick([[], *[[self.break_watches, self.go_away, self.kill_the_triggerer]] * 5])
        with contextlib.closing(self.loop):
            self.pass_time(self.pick([0, 0.31, 0.31, 43.1]))  # Much can go wrong only near the deadline.
            for _ in range(STEPS):
                if not self.task.done():
                    self.pick([self.write] * 4 + faults)()
            outcome, ended = self.loop.run_until_complete(asyncio.wait_for(self.task, 3600))
        self.note(outcome.ending, outcome.summary)
        is_right = (
            self.excuses_not_knowing()
            if outcome.ending is EndReason.UNKNOWN
            else outcome.ending in self.right_endings(ended)
        )
        return outcome.ending, is_right

    def note(self, *words):
        self.diary.append(" ".join(map(str, [f"{self.loop.time() - model.START:.2f}", *words])))

    def pass_time(self, seconds):
        self.loop.run_until_complete(asyncio.sleep(seconds))

    def write(self):
        name = self.pick(["a", "a", "a", "a", "b", "guard"])
        first, second = self.pick(PHASES), self.pick(PHASES)
        present = objects.get_in(self.server.log[-1].pods, name, "status", "phase")
        for phase in self.pick([[first], [first, second], [first, present]]):  # The last leaves no trace.
            self.server.write(name, phase)
            self.note(name, phase or "deleted")
            self.pass_time(self.pick(PAUSES))

    def break_watches(self):
        self.faults += 1
        self.server.befall_watches(how := self.pick(["cut", "stall", "stall"]))
        self.server.stalls_to_come = self.pick([0, 1])
        self.note("watches", how, "and the next stalls" * self.server.stalls_to_come)

    def go_away(self):
        server = self.server
        self.faults += 1
        server.away_until = self.loop.time() + self.pick([1, 1, 8, 8, 20, 100])
        server.excuse = self.pick([0, 401, 429, 500, 503])
        self.outage += max(0, server.away_until - max(DEADLINE, self.loop.time()))
        server.befall_watches("cut")
        self.note("server away until", server.away_until - model.START, "with", server.excuse)
        for _ in range(self.pick([0, 1, 2])):  # Others still reach it.
            self.write()
        loses, latest = self.pick(["nothing", "its cache", "its history"]), len(server.log) - 1
        server.watchable_from = server.watchable_from if loses == "nothing" else latest
        server.listable_from = latest if loses == "its history" else server.listable_from
        self.note("server loses", loses)

    def kill_the_triggerer(self):
        self.faults += 1
        self.task.cancel()
        self.loop.run_until_complete(asyncio.wait([self.task]))
        self.note("triggerer killed")
        for _ in range(self.pick([0, 1, 2])):
            self.write()
        self.note("triggerer started")
        self.start()

    def right_endings(self, ended):
        log = self.server.log[2:]
        # Only a deletion has no time of its own. One that we heard of late gets the benefit of the doubt.
        late = [each for each in log if each.time > DEADLINE] if self.faults or not self.story.name else []
        bound = next((each.time for each in late if each.change.type != "DELETED" and self.matters(each)), math.inf)
        bound = math.inf if self.server.has_withheld_history else bound
        deadlines = [DEADLINE, *(each.time for each in late if each.time <= bound and each.change.type == "DELETED")]
        has_deletions = any(each.change.type == "DELETED" for each in log)
        if self.story.stable_for and has_deletions and self.faults:
            deadlines.append(ended)
        alarm = oracle.alarm(log) if len(self.waits) > 1 else math.inf
        judged = [oracle.judge(self.story, log, each) for each in deadlines]
        # An ending that comes before its cause is right only by luck.
        endings = {ending for ending, time in judged if time <= min(alarm, ended + 1e-6)}
        if alarm <= ended:  # A guard's news is not ordered against that of the other watch.
            endings |= {EndReason.FAILED} | ({oracle.judge(self.story, log, DEADLINE)[0]} - {EndReason.MET})
        return endings

    def matters(self, revision):
        name = revision.change.object["metadata"]["name"]
        return name == self.story.name if self.story.name else name != "guard"

    def excuses_not_knowing(self):
        """Lost history, an outage at the end, or a hold that ended before it could be confirmed."""
        was_met = oracle.judge(self.story, self.server.log[2:], DEADLINE)[0] is EndReason.MET
        guard_was_cut_off = len(self.waits) > 1 and self.server.away_until > model.START + 20
        late_stalls = sum(time >= DEADLINE for time in self.server.stalled_at)
        lapsed = "too late to say" in self.task.result()[0].summary
        return (
            self.server.has_withheld_history
            or self.outage + STALL_SECONDS * late_stalls > loop.LAST_LOOK_SECONDS / 2
            or (guard_was_cut_off and "stayed healthy: away" in self.task.result()[0].summary)
            or (self.story.stable_for and lapsed and (self.faults or was_met))
        )


def test_a_wait_agrees_with_the_full_history_or_is_inconclusive_for_a_reason(monkeypatch):
    endings = collections.Counter()
    for seed in range(int(os.environ.get("NIGHTRIG_TEST_EXAMPLES", 2000))):
        waiting = Waiting(seed, monkeypatch)
        ending, is_right = waiting.run()
        assert is_right, "\n".join([f"seed {seed}: {waiting.story}, {len(waiting.waits) - 1} guards", *waiting.diary])
        endings[ending] += 1
    shares = [
        endings[each] / endings.total()
        for each in (EndReason.MET, EndReason.FAILED, EndReason.TIMED_OUT, EndReason.UNKNOWN)
    ]
    assert min(shares) > 0.05, endings  # Or the rules no longer reach every part of the loop.


def test_a_quiet_selection_outlasts_compaction_on_a_server_that_sends_no_bookmarks(monkeypatch):
    virtual = model.VirtualLoop()
    monkeypatch.setattr(loop, "time", SimpleNamespace(time=virtual.time))
    server = model.Server(virtual.time)
    server.write("a", "Pending")
    wait = Wait(target=Target(POD), until=[condition("Running")], fail_on=[condition("Failed")], deadline=1e6)

    async def an_hour_of_others_writes():
        for _ in range(12):  # As the API server does: every five minutes, up to where it was the time before.
            before = len(server.log) - 1
            for _ in range(30):
                server.write("guard", "Pending")
                await asyncio.sleep(10)
            server.listable_from = server.watchable_from = before
        server.write("a", "Running")

    with contextlib.closing(virtual):
        writing = virtual.create_task(an_hour_of_others_writes())
        following = virtual.create_task(loop.follow([wait], lambda target: model.Stream(server, target)))
        (outcome,), _ = virtual.run_until_complete(asyncio.gather(following, writing))
    assert outcome.ending is EndReason.MET, outcome.summary
