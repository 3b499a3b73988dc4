"""Verdicts as JUnit XML, which CI services display."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any
from xml.etree import ElementTree

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def junit_report(
    findings: Sequence[tuple[Mapping[str, Any], Sequence[str], float]],
    errors: Sequence[Mapping[str, Any]],
    failing: Collection[str],
) -> bytes:
    """One suite for each file. A finding is a check's JSON, its explanation and its seconds."""
    root = ElementTree.Element("testsuites", name="giry")
    suites: dict[str, ElementTree.Element] = {}

    def add(entry: Mapping[str, Any], name: str, seconds: float, tag: str, message: str, lines: Sequence[str]) -> None:
        file = _clean(entry["file"] or "giry")
        if file not in suites:
            suites[file] = ElementTree.SubElement(root, "testsuite", name=file)
        place = {"classname": file, "file": file, "line": str(entry["line"] or 0)}
        case = ElementTree.SubElement(suites[file], "testcase", place, name=name, time=f"{seconds:.3f}")
        attributes = {} if tag == "system-out" else {"message": _clean(message)}
        ElementTree.SubElement(case, tag, attributes).text = _clean("\n".join([message, *lines]))

    for fields, explanation, seconds in findings:
        tag = "failure" if fields["verdict"] in failing else "system-out"
        add(fields, fields["name"], seconds, tag, fields["verdict"], explanation)
    for error in errors:
        add(error, f"line {error['line']}" if error["line"] else "input", 0, "error", error["message"], ())
    for element in (root, *root):
        for attribute, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
    ElementTree.indent(root)
    report: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    return report


def _clean(text: str) -> str:
    return _NOT_XML.sub("\ufffd", str(text))
