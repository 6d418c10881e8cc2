"""An audit as JUnit XML. It is green exactly when the command exits with 0."""

from collections import defaultdict
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ...ledger.findings import Finding, Rule, verdict_of
from ..common.cautions import caution_lines
from ..common.document import Text, finding_lines, printable
from ..common.subjects import CriterionDecision
from ..report.assurance import verdict_line

_TAGS: dict[str, str] = {
    "passed": "system-out",
    "failed": "failure",
    "inconclusive": "error",
    "met": "system-out",
    "not_met": "failure",
    "unknown": "error",
}


def render_junit(
    name: str,
    findings: Sequence[Finding],
    decisions: Sequence[CriterionDecision] = (),
    *,
    strict: bool,
    summary: str = "",
) -> str:
    """Write a case for the verdict, for each criterion, and for each rule that has a finding.

    ``summary`` is a report's opening, which becomes the suite's first property.
    """
    root = Element("testsuites", name="evalledger")
    suite = SubElement(root, "testsuite", name=printable(name))
    if summary:
        properties = SubElement(suite, "properties")
        SubElement(properties, "property", name="summary", value=printable(summary))
    verdict = verdict_of(findings, strict=strict)
    sentence = verdict_line(verdict, findings)
    beside = (printable(line.text) for line in (sentence, *caution_lines(findings)))
    _case(suite, "verdict", verdict, sentence.text, "\n".join(beside))
    for number, each in enumerate(decisions, 1):
        title, said = printable(f"criterion {number}: {each.name}"), printable(each.sentence)
        _case(suite, title, each.outcome, said, said, "evalledger.criteria")
    by_rule: defaultdict[Rule, list[Finding]] = defaultdict(list)
    for finding in findings:
        by_rule[finding.rule].append(finding)
    for rule, found in by_rule.items():
        lines = (printable(line.text) for line in finding_lines(found) if isinstance(line, Text))
        _case(suite, rule.id, verdict_of(found, strict=strict), rule.sentence, "\n".join(lines))
    counts = {"tests": "testcase", "failures": "testcase/failure", "errors": "testcase/error"}
    for attribute, path in counts.items():
        for element in (root, suite):
            element.set(attribute, str(len(suite.findall(path))))
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _case(
    suite: Element, name: str, result: str, message: str, text: str, kind: str = "evalledger.audit"
) -> None:
    """Add a case. ``result`` is a verdict, or the outcome of a criterion."""
    case, tag = SubElement(suite, "testcase", classname=kind, name=name), _TAGS[result]
    attributes = {} if tag == "system-out" else {"type": result, "message": message}
    SubElement(case, tag, attributes).text = text
