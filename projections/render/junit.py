"""An audit as JUnit XML. It is green exactly when the command exits with 0."""

from collections import defaultdict
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ...ledger.findings import Finding, Rule, Verdict, verdict_of
from ..common.cautions import caution_lines
from ..common.document import Text, finding_lines, printable
from ..report.assurance import verdict_line

_TAGS: dict[Verdict, str] = {"passed": "system-out", "failed": "failure", "inconclusive": "error"}


def render_junit(name: str, findings: Sequence[Finding], *, strict: bool) -> str:
    """Write one case for the verdict, and one for each rule that has a finding."""
    root = Element("testsuites", name="evalledger")
    suite = SubElement(root, "testsuite", name=printable(name))
    verdict = verdict_of(findings, strict=strict)
    sentence = verdict_line(verdict, findings)
    beside = (printable(line.text) for line in (sentence, *caution_lines(findings)))
    _case(suite, "verdict", verdict, sentence.text, "\n".join(beside))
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


def _case(suite: Element, name: str, verdict: Verdict, message: str, text: str) -> None:
    case = SubElement(suite, "testcase", classname="evalledger.audit", name=name)
    attributes = {} if verdict == "passed" else {"type": verdict, "message": message}
    SubElement(case, _TAGS[verdict], attributes).text = text
