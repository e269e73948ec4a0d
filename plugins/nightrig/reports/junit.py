"""A run record as JUnit XML: one case for each check and subject."""

import datetime
import re
from xml.etree import ElementTree

from nightrig.reports.record import Record, Status, Step

_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def render(record: Record) -> bytes:
    suites = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(suites, "testsuite", name=record.dag_id)
    # "Not run" counts as a skip only if the failure that caused it is reported too.
    not_run = "skipped" if record.problems else "error"
    for check in record.checks:
        case = _case(suite, record, check.name, check.seconds)
        if check.status.is_problem:
            _explain(case, next(step for step in record.steps_of(check) if step.status is check.status))
        elif check.known:
            message = f"known failure {check.known.term}: {check.known.reason}"
            ElementTree.SubElement(case, "skipped", message=message).text = check.summary
        elif check.status is not Status.PASSED:
            tag = not_run if check.status is Status.NOT_RUN and not check.is_blocked else "skipped"
            ElementTree.SubElement(case, tag, message=f"{check.status.words}: {check.summary}".rstrip(": "))
    for step in record.problems:
        if not step.check:
            _explain(_case(suite, record, record.heading(step), step.ended - step.started), step)
    counts = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}
    for element in (suites, suite):
        element.attrib |= {name: str(len(suite.findall(path))) for name, path in counts.items()}
        element.set("time", f"{record.ended - record.started:.3f}")
    suite.set("timestamp", datetime.datetime.fromtimestamp(record.started, datetime.UTC).strftime("%Y-%m-%dT%H:%M:%S"))
    ElementTree.indent(suites)
    text = ElementTree.tostring(suites, encoding="unicode")
    return b'<?xml version="1.0" encoding="utf-8"?>\n' + _NOT_XML.sub("\ufffd", text).encode() + b"\n"


def _case(suite: ElementTree.Element, record: Record, name: str, seconds: float) -> ElementTree.Element:
    return ElementTree.SubElement(suite, "testcase", classname=record.dag_id, name=name, time=f"{seconds:.3f}")


def _explain(case: ElementTree.Element, step: Step) -> None:
    tag = "failure" if step.status is Status.FAILED else "error"
    ElementTree.SubElement(case, tag, message=step.summary).text = "\n".join([step.summary, *step.explanation])
