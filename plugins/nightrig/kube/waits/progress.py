"""What a history of changes means for a wait. No network and no clock: the caller brings both."""

import collections
import json
from collections.abc import Iterable, Iterator

from nightrig.errors import CheckFailed, SetupError
from nightrig.kube import objects
from nightrig.kube.objects import Object
from nightrig.kube.waits import conditions
from nightrig.kube.waits.conditions import Condition
from nightrig.kube.waits.spec import EndReason, Observation, Outcome, Wait

_TIMELINE_LENGTH = 200
_OBJECTS_DESCRIBED = 5
# An outcome travels through Airflow's database.
_SUSPECTS_KEPT = 50
_SUSPECT_BYTES = 256 * 1024
_LINE_LENGTH = 1000
_HISTORY_LOST = "the API server had dropped part of its history"


class Progress:
    def __init__(self, wait: Wait) -> None:
        self.wait = wait
        self.deadline = wait.deadline  # The caller may postpone it.
        self.outcome: Outcome | None = None
        self.position = ""  # The resourceVersion up to which every change is known.
        self.holding_since: float | None = None
        self._until = [conditions.parse(each, wait.args) for each in wait.until]
        self._fail_on = [conditions.parse(each, wait.args) for each in wait.fail_on]
        self._stage = 0
        self._view: dict[str, Object] = {}
        self._uid = wait.target.uids[0] if wait.target.name and wait.target.uids else ""
        self._has_been_seen = False
        self._has_had_members = False
        self._history_lost = False
        self._may_hold_since = 0.0  # Earlier than `holding_since` if the news was delayed.
        self._may_have_held = False
        self._lapses = 0
        self._timeline: collections.deque[Observation] = collections.deque(maxlen=_TIMELINE_LENGTH)

    def listed(self, found: Iterable[Object], position: str, now: float, not_before: float | None = None) -> None:
        """Take a whole state. It came about between `not_before` and `now`."""
        fresh = {objects.uid(each): each for each in found if self._concerns(each)}
        for uid in self._view.keys() - fresh.keys():
            self._forget(uid, now)
        for each in fresh.values():
            self._remember(each, now)
        self.position = position
        self._judge(now, not_before or now)

    def changed(self, change: str, obj: Object, now: float, not_before: float | None = None) -> None:
        """Take one watch event."""
        self.position = objects.version(obj)
        if change != "BOOKMARK" and self._concerns(obj):
            if change == "DELETED":
                self._forget(objects.uid(obj), now)
            else:
                self._remember(obj, now)
        self._judge(now, not_before or now)

    def lose_history(self, now: float) -> None:
        """Changes were missed, so nothing that was holding is known to have held."""
        self._history_lost, self.holding_since = True, None
        self._timeline.append(Observation(time=now, subject=str(self.wait.target), text="history was lost here"))

    def admits(self, written: float) -> bool:
        """Whether a change of that time still counts. One from after the deadline ends the wait instead."""
        if not self.outcome and written > self.deadline and not self.may_hold_in_time:
            self.time_out()
        return not self.outcome

    def shows(self, found: Iterable[Object]) -> bool:
        """Whether our view is exactly this state."""
        return _versions(each for each in found if self._concerns(each)) == _versions(self._view.values())

    def proves_unchanged(self, found: Iterable[Object]) -> bool:
        """Only a named object can: a member of a selection may come and go without a trace."""
        return bool(self.wait.target.name and self._view) and self.shows(found)

    @property
    def hold_ends(self) -> float | None:
        return None if self.holding_since is None else self.holding_since + self.wait.stable_for

    @property
    def may_hold_in_time(self) -> bool:
        """Whether the state that holds now may have begun early enough to last its time by the deadline."""
        is_early = not self.wait.stable_for or self._may_hold_since + self.wait.stable_for <= self.deadline
        return self.holding_since is not None and is_early

    def known_complete(self, until: float) -> None:
        """The caller has made sure that no change before `until` is still on its way."""
        if not self.outcome and self.hold_ends is not None and self.hold_ends <= until and self.may_hold_in_time:
            self._meet()

    def time_out(self) -> Outcome:
        if self._doubt:
            return self.cannot_tell(self._doubt)
        if self._lapses or self.holding_since is not None:
            return self.end(EndReason.TIMED_OUT, f"{self.wait.target} got there, but did not stay long enough.")
        return self.end(EndReason.TIMED_OUT, f"Timed out waiting for {self._goal(self._until[self._stage])}.")

    def cannot_tell(self, reason: str) -> Outcome:
        question = "stayed well" if self.wait.is_guard else "got there"
        return self.end(EndReason.UNKNOWN, f"Cannot tell whether {self.wait.target} {question}: {reason.rstrip('.')}.")

    def end(self, ending: EndReason, summary: str, expected: str = "", last_seen: str = "") -> Outcome:
        if ending is not EndReason.MET:
            found = list(_bounded(sorted(self._view.values(), key=objects.name)))
        elif self.wait.member:
            found = self._witnesses(self._until[-1])[-1:]
        else:  # These are the task's output. With only some of them, a later check would judge only some.
            found = self._witnesses(self._until[-1])
        self.outcome = Outcome(
            ending=ending,
            summary=objects.shortened(summary, (_OBJECTS_DESCRIBED + 1) * _LINE_LENGTH),
            expected=expected or self._expected(),
            last_seen=""
            if ending is EndReason.BROKEN
            else objects.shortened(last_seen, _LINE_LENGTH) or self._last_seen(),
            objects=found,
            timeline=list(self._timeline),
        )
        return self.outcome

    @property
    def _doubt(self) -> str:
        """Why the wait may have been met without our knowing."""
        if self._history_lost:
            return _HISTORY_LOST
        return "it did not stay, and the news came too late to say how long it had" if self._may_have_held else ""

    def _meet(self) -> None:
        if self._history_lost and self._fail_on:
            self.end(EndReason.UNKNOWN, f"Cannot tell whether {self.wait.target} failed on its way: {_HISTORY_LOST}.")
        else:
            self.end(
                EndReason.MET, self._last_seen() + f", for {self.wait.stable_for:g} s" * bool(self.wait.stable_for)
            )

    def _lapse(self, now: float) -> None:
        if self.holding_since is not None and self.wait.stable_for:
            self._lapses += 1
            self._may_have_held |= self.may_hold_in_time and self._may_hold_since + self.wait.stable_for <= now
        self.holding_since = None

    def _concerns(self, obj: Object) -> bool:
        """A namesake of the named object does, since it means that ours was replaced."""
        if obj["kind"] == "Event" and self.wait.replays:  # An event lasts, but only a later one is news.
            return int(objects.version(obj)) > int(self.wait.since)
        return bool(self.wait.target.name) or self.wait.target.includes(obj)

    def _remember(self, obj: Object, now: float) -> None:
        previous = self._view.get(objects.uid(obj))
        if previous is None or objects.state(previous) != objects.state(obj):
            self._note(obj, objects.state(obj), now)
        self._view[objects.uid(obj)] = obj
        self._has_had_members = True
        if self.wait.target.name:
            self._uid = self._uid or objects.uid(obj)
            self._has_been_seen |= self._uid == objects.uid(obj)

    def _forget(self, uid: str, now: float) -> None:
        if obj := self._view.pop(uid, None):
            self._note(obj, "gone", now)

    def _note(self, obj: Object, text: str, now: float) -> None:
        if obj["kind"] != "Event":  # The evidence brings these, with their own times.
            line = objects.shortened(text, _LINE_LENGTH)
            self._timeline.append(Observation(time=now, subject=objects.title(obj), text=line))

    def _judge(self, now: float, not_before: float) -> None:
        if self.outcome or self._predates_the_object():
            return
        try:
            self._refuse_failures()
            self._advance(now, not_before)
        except CheckFailed as error:
            self._lapse(now)
            if self._doubt and not self.wait.is_guard:
                self.cannot_tell(f"{self._doubt}. Since then: {error}")
            else:
                self.end(EndReason.FAILED, str(error), objects.shortened(error.expected, _LINE_LENGTH), error.last_seen)
        except SetupError as error:
            self.end(EndReason.BROKEN, str(error))

    def _predates_the_object(self) -> bool:
        """A replay may start before the object was created, which is not the same as after it was deleted."""
        known_at = self.wait.target.known_at
        comparable = known_at.isdigit() and self.position.isdigit()
        return bool(self._uid) and not self._has_been_seen and comparable and int(self.position) < int(known_at)

    def _refuse_failures(self) -> None:
        for condition in self._fail_on:
            if condition.is_absence and not self._view:
                raise CheckFailed(f"{self.wait.target} does not exist.")
            for obj in self._view.values():
                if self._uid in ("", objects.uid(obj)) and (reading := condition.read(obj)).holds:
                    raise CheckFailed(f"{objects.title(obj)} failed: {reading.seen or objects.state(obj)}")

    def _advance(self, now: float, not_before: float) -> None:
        while holds := self._holds(self._until[self._stage]):
            if self._stage == len(self._until) - 1:
                break
            if self._until[self._stage].is_absence:  # What follows is about the object's successor.
                self._uid = next(iter(self._view), "") if self.wait.target.name else ""
            self._stage += 1
        if not holds:
            self._lapse(now)
        elif not self.wait.stable_for and not self._may_be_yet_to_come():
            self._meet()
        elif self.holding_since is None:
            self.holding_since, self._may_hold_since = now, min(now, not_before)

    def _may_be_yet_to_come(self) -> bool:
        """What is absent when a replay begins may have been created since, so the replay must catch up first."""
        return self.wait.replays and self._until[self._stage].is_absence and not self._has_had_members

    def _holds(self, condition: Condition) -> bool:
        lost = bool(self._uid) and self._uid not in self._view
        if condition.is_absence:
            return not any(map(self._matches, self._view.values())) or (lost and not self.wait.stable_for)
        if lost:
            fate = "was replaced by another object of that name" if self._view else "was deleted"
            raise CheckFailed(f"{self.wait.target} {fate} before it got there.")
        witnesses = self._witnesses(condition)
        enough = bool(witnesses) if self.wait.count is None else len(witnesses) == self.wait.count
        return enough and (self.wait.any_one or len(witnesses) == len(self._members()))

    def _members(self) -> list[Object]:
        """A selection does not count objects that are on their way out."""
        found = sorted(filter(self._matches, self._view.values()), key=objects.name)
        return [each for each in found if self.wait.target.name or not objects.is_terminating(each)]

    def _matches(self, obj: Object) -> bool:
        fields = {**obj, "source": objects.get_in(obj, "source", "component") or obj.get("reportingComponent")}
        return all(fields.get(key) == value for key, value in self.wait.matching.items())

    def _witnesses(self, condition: Condition) -> list[Object]:
        return [each for each in self._members() if condition.read(each).holds]

    def _goal(self, condition: Condition) -> str:
        target, member = self.wait.target, self.wait.member
        if member:
            meeting = (
                "" if condition.text in (conditions.CREATE, conditions.DELETE) else f" that meets: {condition.text}"
            )
            return f"{'no' if condition.is_absence else 'some'} {member}{meeting}"
        if condition.is_absence:
            return f"{target} to be gone"
        amount = "" if target.name else f"{self.wait.count or ('any' if self.wait.any_one else 'all')} "
        return f"{amount}{target} to " + ("exist" if condition.text == conditions.CREATE else f"meet: {condition.text}")

    def _expected(self) -> str:
        text = "; then ".join(self._goal(each) for each in self._until)
        return f"{text}, and stay so for {self.wait.stable_for:g} s" if self.wait.stable_for else text

    def _last_seen(self) -> str:
        if not self.position:
            return "nothing"
        if not self._view:
            return f"no {self.wait.member or self.wait.target}"
        met = self.wait.any_one and self._witnesses(self._until[-1])
        shown = met or sorted(self._view.values(), key=objects.name)
        lines = [objects.shortened(self._describe(each), _LINE_LENGTH) for each in shown[:_OBJECTS_DESCRIBED]]
        if len(shown) > len(lines):
            lines.append(f"and {len(shown) - len(lines)} more")
        return "\n".join(lines)

    def _describe(self, obj: Object) -> str:
        if obj["kind"] == "Event":
            return f"event {objects.state(obj)}"
        try:
            seen = self._until[self._stage].read(obj).seen
        except (CheckFailed, SetupError):
            seen = ""
        return f"{objects.title(obj)}: " + (f"{seen} [{objects.state(obj)}]" if seen else objects.state(obj))


def _bounded(suspects: list[Object]) -> Iterator[Object]:
    """Those that do not fit keep only their identity, which is enough for a diagnosis to find them."""
    room = _SUSPECT_BYTES
    for obj in suspects[:_SUSPECTS_KEPT]:
        room -= len(json.dumps(obj))
        identity = {key: value for key, value in obj["metadata"].items() if key in ("name", "namespace", "uid")}
        yield obj if room >= 0 else {"apiVersion": obj["apiVersion"], "kind": obj["kind"], "metadata": identity}


def _versions(found: Iterable[Object]) -> dict[str, str]:
    return {objects.uid(each): objects.version(each) for each in found}
