"""The state machine of a wait. It has no network and no clock: the caller supplies changes and times."""

import collections
import functools
import json
from collections.abc import Iterable, Iterator

from nightrig.errors import CheckFailed, SetupError
from nightrig.kube import generations, objects
from nightrig.kube.objects import Object
from nightrig.kube.waits import conditions
from nightrig.kube.waits.conditions import Condition, Evaluation
from nightrig.kube.waits.spec import EndReason, Observation, Outcome, Wait, subject_key

_TIMELINE_LENGTH = 200
_OBJECTS_DESCRIBED = 5
# An outcome travels through Airflow's database.
_MAX_OBJECTS = 50
_MAX_OBJECT_BYTES = 256 * 1024
_LINE_LENGTH = 1000
_HISTORY_LOST = "the API server had dropped part of its history"


class Progress:
    def __init__(self, wait: Wait) -> None:
        self.wait = wait
        self.deadline = wait.deadline  # The caller may postpone it.
        self.outcome: Outcome | None = None
        self.position = ""  # The resourceVersion up to which every change is known.
        self.holding_since: float | None = None
        parse = functools.partial(conditions.parse, args=wait.args, allow_stale=wait.allow_stale_status)
        self._until = [parse(each) for each in wait.until]
        self._fail_on = [parse(each, is_failure=True) for each in wait.fail_on]
        self._fields: dict[str, bool] = {}  # Whether each field that a condition looked for was ever there.
        self._is_status_read = False
        self._is_fail_on_stale = False  # Whether `fail_on` has only an outdated status to look at.
        self._stage = 0
        self._objects: dict[str, Object] = {}
        self._uid = wait.target.uids[0] if wait.target.name and wait.target.uids else ""
        self._has_been_seen = False
        self._has_had_members = False
        self._history_lost = False
        self._may_hold_since = 0.0  # Earlier than `holding_since` if the change arrived late.
        self._may_have_held = False
        self._resets = 0
        self._timeline: collections.deque[Observation] = collections.deque(maxlen=_TIMELINE_LENGTH)

    def listed(self, found: Iterable[Object], position: str, now: float, not_before: float | None = None) -> None:
        """Take the result of a list. That state came about between `not_before` and `now`."""
        fresh = {objects.uid(each): each for each in found if self._is_relevant(each)}
        self.position = position
        for uid in self._objects.keys() - fresh.keys():
            self._remove(uid, now)
        for each in fresh.values():
            self._store(each, now)
        self._evaluate(now, not_before or now)

    def changed(self, change: str, obj: Object, now: float, not_before: float | None = None) -> None:
        """Take one watch event."""
        self.position = objects.version(obj)
        if change != "BOOKMARK" and self._is_relevant(obj):
            if change == "DELETED":
                self._remove(objects.uid(obj), now)
            else:
                self._store(obj, now)
        self._evaluate(now, not_before or now)

    def lose_history(self, now: float) -> None:
        """Record that changes were missed, so that no state is known to have held."""
        self._history_lost, self.holding_since = True, None
        self._timeline.append(Observation(time=now, subject=str(self.wait.target), text="changes were missed here"))

    def admits(self, written: float) -> bool:
        """Whether a change of that time still counts. One from after the deadline ends the wait instead."""
        if not self.outcome and written > self.deadline and not self.may_hold_in_time:
            self.time_out()
        return not self.outcome

    def shows(self, found: Iterable[Object]) -> bool:
        """Whether the known objects are exactly these, at the same versions."""
        return _versions(each for each in found if self._is_relevant(each)) == _versions(self._objects.values())

    def proves_unchanged(self, found: Iterable[Object]) -> bool:
        """Whether this list proves that nothing changed. It cannot for a selection, whose members may come and go."""
        return bool(self.wait.target.name and self._objects) and self.shows(found)

    @property
    def hold_ends(self) -> float | None:
        return None if self.holding_since is None else self.holding_since + self.wait.stable_for

    @property
    def may_hold_in_time(self) -> bool:
        """Whether the state that holds now may have begun early enough to last its time by the deadline."""
        is_early = not self.wait.stable_for or self._may_hold_since + self.wait.stable_for <= self.deadline
        return self.holding_since is not None and is_early

    def known_complete(self, until: float) -> None:
        """Record that no change from before `until` is still to arrive."""
        if not self.outcome and self.hold_ends is not None and self.hold_ends <= until and self.may_hold_in_time:
            self._succeed()

    def time_out(self) -> Outcome:
        if self._uncertainty:
            return self.cannot_tell(self._uncertainty)
        if self._resets or self.holding_since is not None:
            return self.end(EndReason.TIMED_OUT, f"{self.wait.target} met the condition, but not for long enough.")
        summary = f"Timed out waiting for {self._goal(self._until[self._stage])}."
        return self.end(EndReason.TIMED_OUT, f"{summary} {self._explain_stale_status()}".rstrip())

    def cannot_tell(self, reason: str) -> Outcome:
        question = "stayed healthy" if self.wait.is_guard else "met the condition"
        return self.end(EndReason.UNKNOWN, f"Cannot tell whether {self.wait.target} {question}: {reason.rstrip('.')}.")

    def end(self, ending: EndReason, summary: str, expected: str = "", last_seen: str = "") -> Outcome:
        if ending is not EndReason.MET:
            found = list(_within_limits(sorted(self._objects.values(), key=objects.name)))
        elif self.wait.member:
            found = self._members_meeting(self._until[-1])[-1:]
        else:  # These are the task's output. With only some of them, a later check would judge only some.
            found = self._members_meeting(self._until[-1])
        is_broken = ending is EndReason.BROKEN
        last_seen = "" if is_broken else objects.shortened(last_seen, _LINE_LENGTH) or self._last_seen()
        self.outcome = Outcome(
            ending=ending,
            summary=objects.shortened(summary, (_OBJECTS_DESCRIBED + 1) * _LINE_LENGTH),
            expected=expected or self._expected(),
            last_seen=last_seen,
            objects=found,
            timeline=list(self._timeline),
            notes=self._notes(),
        )
        return self.outcome

    def _notes(self) -> list[str]:
        notes = []
        if never_present := sorted(name for name, was_present in self._fields.items() if not was_present):
            notes.append(f"Never present in {self.wait.target}: {objects.shortened(', '.join(never_present), 300)}.")
        is_about_absence = self.wait.is_guard or self._until[0].is_absence
        if is_about_absence and not (self._has_had_members or self.wait.target.uids or self.wait.target.fields):
            notes.append(f"Never saw {self.wait.target}, so check its name if it should have existed.")
        return notes

    def _explain_stale_status(self) -> str:
        for obj in self._objects.values():
            lag = generations.status_lag(obj)
            if lag and self._is_status_read and not self.wait.allow_stale_status:
                return (
                    f"The status of {objects.title(obj)} is {lag}, so its controller has not seen the latest change. "
                    "If that controller does not keep observedGeneration, pass allow_stale_status=True."
                )
        return ""

    def _read(self, condition: Condition, obj: Object) -> Evaluation:
        result = condition.read(obj)
        self._fields |= {name: is_there or self._fields.get(name, False) for name, is_there in result.fields.items()}
        self._is_status_read |= result.reads_status
        return result

    @property
    def _uncertainty(self) -> str:
        """Why the wait may have been met unnoticed, or an empty string."""
        if self._history_lost:
            return _HISTORY_LOST
        return "it stopped holding, and changes arrived too late to say when" if self._may_have_held else ""

    def _succeed(self) -> None:
        if self._history_lost and self._fail_on:
            self.end(
                EndReason.UNKNOWN, f"Cannot tell whether {self.wait.target} failed in the meantime: {_HISTORY_LOST}."
            )
        else:
            duration = f", for {self.wait.stable_for:g} s" if self.wait.stable_for else ""
            self.end(EndReason.MET, self._last_seen() + duration)

    def _reset_hold(self, now: float) -> None:
        if self.holding_since is not None and self.wait.stable_for:
            self._resets += 1
            self._may_have_held |= self.may_hold_in_time and self._may_hold_since + self.wait.stable_for <= now
        self.holding_since = None

    def _is_relevant(self, obj: Object) -> bool:
        """Whether a change matters. Another object of the same name does, since it means that ours was replaced."""
        if obj["kind"] == "Event" and self.wait.ignored_events and subject_key(obj) in self.wait.ignored_events:
            return False
        if obj["kind"] == "Event" and self.wait.replays:  # An event lasts, but only a later one counts.
            return int(objects.version(obj)) > int(self.wait.since)
        return bool(self.wait.target.name) or self.wait.target.includes(obj)

    def _store(self, obj: Object, now: float) -> None:
        previous = self._objects.get(objects.uid(obj))
        if previous is None or objects.state(previous) != objects.state(obj):
            self._record(obj, objects.state(obj), now, objects.version(obj))
        self._objects[objects.uid(obj)] = obj
        self._has_had_members = True
        if self.wait.target.name:
            self._uid = self._uid or objects.uid(obj)
            self._has_been_seen |= self._uid == objects.uid(obj)

    def _remove(self, uid: str, now: float) -> None:
        if obj := self._objects.pop(uid, None):
            self._record(obj, "gone", now, self.position)

    def _record(self, obj: Object, text: str, now: float, version: str) -> None:
        if obj["kind"] != "Event":  # The evidence brings these, with their own times.
            line, number = objects.shortened(text, _LINE_LENGTH), objects.version_number(version)
            self._timeline.append(Observation(time=now, subject=objects.title(obj), text=line, version=number))

    def _evaluate(self, now: float, not_before: float) -> None:
        if self.outcome or self._predates_the_object():
            return
        try:
            self._check_fail_on()
            self._advance(now, not_before)
        except CheckFailed as error:
            self._reset_hold(now)
            if self._uncertainty and not self.wait.is_guard:
                self.cannot_tell(f"{self._uncertainty}. Since then: {error}")
            else:
                self.end(EndReason.FAILED, str(error), objects.shortened(error.expected, _LINE_LENGTH), error.last_seen)
        except SetupError as error:
            self.end(EndReason.BROKEN, str(error))

    def _predates_the_object(self) -> bool:
        """Whether a replay is still before the object's creation, where its absence does not mean deletion."""
        known_at = self.wait.target.known_at
        comparable = known_at.isdigit() and self.position.isdigit()
        return bool(self._uid) and not self._has_been_seen and comparable and int(self.position) < int(known_at)

    def _check_fail_on(self) -> None:
        self._is_fail_on_stale = False
        for condition in self._fail_on:
            if condition.is_absence and not self._objects:
                raise CheckFailed(f"{self.wait.target} does not exist.")
            for obj in self._objects.values():
                if self._uid not in ("", objects.uid(obj)):
                    continue
                result = self._read(condition, obj)
                if result.holds:
                    raise CheckFailed(f"{objects.title(obj)} failed: {result.seen or objects.state(obj)}")
                if result.reads_status and not (objects.is_terminating(obj) or self.wait.allow_stale_status):
                    self._is_fail_on_stale |= bool(generations.status_lag(obj))

    def _advance(self, now: float, not_before: float) -> None:
        while holds := self._holds(self._until[self._stage]):
            if self._stage == len(self._until) - 1:
                break
            if self._until[self._stage].is_absence:  # What follows is about the object's successor.
                self._uid = next(iter(self._objects), "") if self.wait.target.name else ""
            self._stage += 1
        if not holds or self._is_fail_on_stale:
            self._reset_hold(now)
        elif not self.wait.stable_for and not self._may_appear_in_replay():
            self._succeed()
        elif self.holding_since is None:
            self.holding_since, self._may_hold_since = now, min(now, not_before)

    def _may_appear_in_replay(self) -> bool:
        """Whether an object that is absent at the start of a replay may still be created during it."""
        return self.wait.replays and self._until[self._stage].is_absence and not self._has_had_members

    def _holds(self, condition: Condition) -> bool:
        lost = bool(self._uid) and self._uid not in self._objects
        if condition.is_absence:
            return not any(map(self._matches, self._objects.values())) or (lost and not self.wait.stable_for)
        if lost:
            what_happened = "was replaced by another object of that name" if self._objects else "was deleted"
            raise CheckFailed(f"{self.wait.target} {what_happened} before it met the condition.")
        meeting = self._members_meeting(condition)
        enough = bool(meeting) if self.wait.count is None else len(meeting) == self.wait.count
        return enough and (self.wait.any_one or len(meeting) == len(self._members()))

    def _members(self) -> list[Object]:
        """Return the objects that count. In a selection, terminating ones do not."""
        found = sorted(filter(self._matches, self._objects.values()), key=objects.name)
        return [each for each in found if self.wait.target.name or not objects.is_terminating(each)]

    def _matches(self, obj: Object) -> bool:
        fields = {**obj, "source": objects.get_in(obj, "source", "component") or obj.get("reportingComponent")}
        return all(fields.get(key) == value for key, value in self.wait.matching.items())

    def _members_meeting(self, condition: Condition) -> list[Object]:
        return [each for each in self._members() if self._read(condition, each).holds]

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
        if not self._objects:
            return f"no {self.wait.member or self.wait.target}"
        met = self.wait.any_one and self._members_meeting(self._until[-1])
        shown = met or sorted(self._objects.values(), key=objects.name)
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


def _within_limits(found: list[Object]) -> Iterator[Object]:
    """Yield the objects for an outcome. Those that do not fit keep their identity, so that diagnosis can find them."""
    room = _MAX_OBJECT_BYTES
    for obj in found[:_MAX_OBJECTS]:
        room -= len(json.dumps(obj))
        yield obj if room >= 0 else objects.identity(obj)


def _versions(found: Iterable[Object]) -> dict[str, str]:
    return {objects.uid(each): objects.version(each) for each in found}
