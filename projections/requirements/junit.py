"""Many verified files as JUnit XML: one suite for each, and one case for each requirement."""

from collections.abc import Sequence
from dataclasses import dataclass
from xml.etree.ElementTree import Element, SubElement, fromstring, indent, tostring

from ...ledger.findings import Finding
from ..common.document import printable
from ..render.junit import render_junit
from .models import RequirementResult

_TAGS = {"not_met": "failure", "unknown": "error", "unreadable": "error"}
_COUNTED = {"tests": "testcase", "failures": "testcase/failure", "errors": "testcase/error"}


@dataclass(frozen=True)
class CheckedSuite:
    """What came of one file."""

    name: str
    findings: Sequence[Finding]
    requirements: Sequence[RequirementResult]
    unreadable: str | None = None
    """Why the file could not be read, if it could not."""


def render_suites(suites: Sequence[CheckedSuite], *, strict: bool) -> str:
    """Write a document that is green exactly when every file passes and meets all."""
    root = Element("testsuites", name="evalledger")
    root.extend([_suite(each, strict=strict) for each in suites])
    for attribute, path in _COUNTED.items():
        for suite in root:
            suite.set(attribute, str(len(suite.findall(path))))
        root.set(attribute, str(len(root.findall(f"testsuite/{path}"))))
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _suite(checked: CheckedSuite, *, strict: bool) -> Element:
    if checked.unreadable is not None:
        suite = Element("testsuite", name=printable(checked.name))
        _add_case(suite, "evalledger.audit", "verdict", "unreadable", checked.unreadable)
        return suite
    [suite] = fromstring(render_junit(checked.name, checked.findings, strict=strict))
    figures = 0
    for each in checked.requirements:
        name = each.name
        if name == "figures":
            figures += 1
            name = f"figures {figures}"
        _add_case(suite, "evalledger.requirements", name, each.outcome, each.reason)
    return suite


def _add_case(suite: Element, kind: str, name: str, outcome: str, reason: str) -> None:
    case, text = SubElement(suite, "testcase", classname=kind, name=name), printable(reason)
    if outcome in _TAGS:
        SubElement(case, _TAGS[outcome], type=outcome, message=text).text = text
    else:
        SubElement(case, "system-out").text = text
