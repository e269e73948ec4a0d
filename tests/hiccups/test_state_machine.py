"""The wait loop over arbitrary histories and faults. NIGHTRIG_TEST_EXAMPLES asks for more of them."""

import asyncio
import math
import os
import random
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, Phase, event, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from nightrig.kube import failures
from nightrig.kube.kinds import POD
from nightrig.kube.targets import Target
from nightrig.kube.waits import conditions, follower, loop
from nightrig.kube.waits.spec import Ending, Wait
from tests.hiccups import model, oracle

# No sum of some of these equals another, so that nothing happens at the very moment at which a hold or the wait ends.
PAUSES = st.sampled_from([0, 0.31, 1.7, 6.1, 23.3])
HOLD, DEADLINE = 5.005, model.START + 50.003
PHASES = st.sampled_from(["Pending", "Running", "Succeeded"] * 2 + ["Failed", None])
STORIES = st.builds(
    oracle.Story,
    name=st.sampled_from(["a", ""]),
    until=st.sampled_from([("Running",), ("Running", "Succeeded"), ("Running", "Pending", "Running"), ("gone",)]),
    fail_on=st.sampled_from(["Failed", ""]),
    stable_for=st.sampled_from([0, HOLD]),
    any_one=st.booleans(),
).filter(lambda story: not (story.name and story.until == ("gone",) and story.stable_for))


def condition(phase):
    return "delete" if phase == "gone" else lambda pod: pod["status"]["phase"] == phase


class Waiting(RuleBasedStateMachine):
    patch = None

    @initialize(story=STORIES, guarded=st.booleans())
    def begin(self, story, guarded):
        self.story, self.loop = story, model.VirtualLoop()
        self.patch.setattr(follower, "time", SimpleNamespace(time=self.loop.time))
        self.patch.setattr(failures, "random", random.Random(0))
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
        if guarded:
            guard = {"until": [conditions.never], "fail_on": [condition("Failed")], "is_guard": True}
            self.waits.append(Wait(target=Target(POD, name="guard", uids=("1",)), **guard, **common))
        self.faults, self.outage = 0, 0
        self.start()

    def start(self):
        async def follow():
            outcomes = await loop.follow(self.waits, lambda target: model.Stream(self.server, target))
            return outcomes[0], self.loop.time()

        self.task = self.loop.create_task(follow())

    @rule(name=st.sampled_from(["a", "a", "a", "a", "b", "guard"]), phases=st.lists(PHASES, max_size=3), pause=PAUSES)
    def write(self, name, phases, pause):
        for phase in phases:
            self.server.write(name, phase)
            self.pass_time(pause)

    @rule(pause=PAUSES)
    def pass_time(self, pause):
        self.loop.run_until_complete(asyncio.sleep(pause))

    @rule(how=st.sampled_from(["cut", "stall"]), next_too=st.booleans())
    def break_watches(self, how, next_too):
        self.faults += 1
        self.server.befall_watches(how)
        self.server.stalls_to_come = int(next_too)

    @rule(
        seconds=st.sampled_from([1, 8, 20, 100]),
        status=st.sampled_from([0, 401, 429, 500, 503]),
        loses=st.sampled_from(["nothing", "its cache", "its history"]),
    )
    def go_away(self, seconds, status, loses):
        server, latest = self.server, len(self.server.log) - 1
        self.faults += 1
        server.away_until, server.excuse = self.loop.time() + seconds, status
        self.outage += max(0, server.away_until - max(DEADLINE, self.loop.time()))
        server.befall_watches("cut")
        server.watchable_from = server.watchable_from if loses == "nothing" else latest
        server.listable_from = latest if loses == "its history" else server.listable_from

    @rule(pause=PAUSES, phases=st.lists(PHASES, max_size=2))
    def kill_the_triggerer(self, pause, phases):
        if self.task.cancel():
            self.faults += 1
            self.loop.run_until_complete(asyncio.wait([self.task]))
            self.write("a", phases, pause)
            self.start()

    def teardown(self):
        if not hasattr(self, "task"):
            return
        outcome, ended = self.loop.run_until_complete(asyncio.wait_for(self.task, 3600))
        self.loop.close()
        event(f"{outcome.ending}, {'with' if self.faults else 'without'} faults")
        if outcome.ending is Ending.UNKNOWN:
            assert self.excuses_not_knowing(), outcome.summary
        else:
            assert outcome.ending in self.right_endings(ended), outcome.summary

    def right_endings(self, ended):
        log = self.server.log[2:]
        # Only a deletion has no time of its own. One that we heard of late gets the benefit of the doubt.
        late = [each for each in log if each.time > DEADLINE] if self.faults or not self.story.name else []
        bound = next((each.time for each in late if each.change.type != "DELETED" and self.matters(each)), math.inf)
        deadlines = [DEADLINE, *(each.time for each in late if each.time <= bound and each.change.type == "DELETED")]
        has_deletions = any(each.change.type == "DELETED" for each in log)
        if self.story.stable_for and has_deletions and self.faults:
            deadlines.append(ended)
        alarm = oracle.alarm(log) if len(self.waits) > 1 else math.inf
        endings = {
            ending for ending, time in (oracle.judge(self.story, log, each) for each in deadlines) if time <= alarm
        }
        if alarm <= ended:  # A guard's news is not ordered against that of the other watch.
            endings |= {Ending.FAILED} | ({oracle.judge(self.story, log, DEADLINE)[0]} - {Ending.MET})
        return endings

    def matters(self, revision):
        name = revision.change.object["metadata"]["name"]
        return name == self.story.name if self.story.name else name != "guard"

    def excuses_not_knowing(self):
        """Lost history, an outage at the end, or a hold that ended before it could be confirmed."""
        was_met = oracle.judge(self.story, self.server.log[2:], DEADLINE)[0] is Ending.MET
        guard_was_cut_off = len(self.waits) > 1 and self.server.away_until > model.START + 20
        lapsed = "too late to say" in self.task.result()[0].summary
        return (
            self.server.has_withheld_history
            or self.outage > follower.LAST_LOOK_SECONDS / 2
            or (guard_was_cut_off and "stayed well: away" in self.task.result()[0].summary)
            or (self.story.stable_for and lapsed and (self.faults or was_met))
        )


def test_a_wait_concludes_what_the_whole_history_does_or_has_a_reason_not_to_know():
    examples = int(os.environ.get("NIGHTRIG_TEST_EXAMPLES", 400))
    seeded = settings(
        max_examples=examples,
        stateful_step_count=12,
        derandomize=True,
        database=None,
        phases=[Phase.generate],  # Shrinking takes minutes, and twelve steps can be read as they are.
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    with pytest.MonkeyPatch.context() as Waiting.patch:
        run_state_machine_as_test(Waiting, settings=seeded)
