"""The page, in a real browser, against the cases that the command is held to."""

import json
import re

import pytest

from support.browser import drop_on_verifier, offline_page
from support.cautions import live
from support.receipts import CASES, receipt_of
from support.requirements import approved_comparison, excerpt, receipt
from support.shared import data
from support.systems import CRITERION
from support.workspace import Workspace


@pytest.fixture(scope="module")
def owner(tmp_path_factory):
    return Workspace(tmp_path_factory.mktemp("owner")).init()


@pytest.fixture(scope="module")
def page(owner):
    owner.ok("verifier")
    address = (owner.folder / "verify.html").as_uri()
    with offline_page() as (page, requests, complaints):
        page.goto(address)
        yield page
    assert (requests, complaints) == ([address], [])


def agree(page, owner, content, fingerprint):
    verdict, lines, text = drop_on_verifier(page, content, fingerprint)
    rules = {rule for rule, _ in lines}
    (owner.folder / "r.json").write_bytes(content)
    result = owner.run("verify", "r.json", "--trust", fingerprint, "--json")
    assert (verdict, rules) == (result.json["verdict"] or "unreadable", result.rules), text
    assert "could not check" not in text
    assert ("read its warnings" in text) == (verdict == "passed" and bool(rules))
    return verdict


@pytest.mark.parametrize("name", CASES)
def test_page_and_command_give_the_same_verdict_for_the_same_reasons(page, owner, name):
    verdict = agree(page, owner, CASES[name].content(owner), owner.fingerprint)
    assert verdict == (CASES[name].verdict or "unreadable")


def test_they_agree_with_the_audit_on_ledgers_that_another_implementation_wrote(page, owner):
    verdicts = {0: "passed", 1: "failed", 3: "inconclusive"}
    for case in json.loads(data("ledger", "expected.json").read_text()):
        folder = data("ledger", case["archive"])
        seal = (folder / "seal").read_bytes()
        leaves = (folder / "events.jsonl").read_bytes().splitlines()[: int(seal.split(b"\n")[1])]
        verdict = agree(page, owner, json.dumps(receipt_of(leaves, seal)).encode(), case["trust"])
        assert verdict == (
            "passed" if case["archive"] == "unsealed-tail" else verdicts[case["exit"]]
        )


def test_a_reviewer_chooses_a_file_and_then_types_the_fingerprint(page, owner):
    (owner.folder / "chosen.json").write_bytes(CASES["whole"].content(owner))
    page.get_by_label("fingerprint").fill("")
    page.get_by_label("choose it").set_input_files(owner.folder / "chosen.json")
    page.wait_for_selector("[data-verdict=inconclusive] [data-rule='trust.missing']")
    page.get_by_label("fingerprint").fill("3fa9")
    page.wait_for_selector("[data-verdict=unreadable]")
    page.get_by_label("fingerprint").fill(f" {owner.fingerprint.upper()} ")
    text = page.wait_for_selector("[data-verdict=passed]").inner_text()
    assert "(<b>\\u{202e}</b>)" in text and page.locator("#result b").count() == 0


def test_the_browser_reads_every_pattern_of_streams_as_python_does(page, owner):
    ends = ("", "/a", "/a-1.b_c", "/" + "0" * 64, "/a/b", "/a/" + "f" * 64, "/A/0/c", "/é")
    for row in owner.ok("verifier")["types"]:
        pattern = row["streams"]
        names = [start + end for start in re.findall("[a-z]{3,}", pattern) for end in ends]
        test = "([p, names]) => names.filter(name => new RegExp(`^(?:${p})$`).test(name))"
        assert page.evaluate(test, [pattern, names]) == [
            n for n in names if re.fullmatch(pattern, n)
        ]


def test_they_agree_on_a_real_campaigns_cells_and_attachments(page, owner, studied):
    studied.ok("retract", "helpdesk", "--task", "test-0000a", "--reason", "leaked")
    for reference in ("helpdesk", studied.cells["test-0000a"]):
        studied.ok("receipt", reference, "-o", "r.json", "--attachments", "--erasable")
        content = (studied.folder / "r.json").read_bytes()
        assert agree(page, owner, content, studied.fingerprint) == "passed"


def choose(page, *paths):
    page.get_by_label("choose it").set_input_files(paths)
    return page.wait_for_selector("#result[data-verdict]")


def test_the_page_opens_with_the_commands_sentence(page, tmp_path):
    space = approved_comparison(tmp_path, criteria=CRITERION.replace("0.5", "0.9"))
    page.get_by_label("fingerprint").fill(" ".join(re.findall(".{8}", space.fingerprint)))
    said = space.ok("verify", receipt(space, "quiz"))["summary"]
    shown = choose(page, tmp_path / "r.json")
    assert shown.query_selector("strong").inner_text() == said
    assert "criteria met: 0 of 1; approved by compliance" in said
    assert shown.get_attribute("class") == "warned" and "{" not in shown.inner_text()

    # The same name is chosen again, with other bytes each time.
    shown = choose(page, tmp_path / receipt(space, "keys"))
    assert shown.get_attribute("class") == "empty" and "holds no result" in shown.inner_text()
    assert page.get_by_label("choose it").input_value() == ""
    shown = choose(page, tmp_path / receipt(space, live(space, [1, 0])))
    assert "0.5000 over 2 records" in shown.inner_text()

    shown = choose(page, tmp_path / "r.json", tmp_path / excerpt(space, space.id))
    assert shown.get_attribute("data-verdict") == "unreadable"
    assert "1 of 2 files passed" in shown.inner_text()
    assert "For an excerpt, run: evalledger verify" in shown.inner_text()


def test_on_plain_http_it_says_to_save_the_page(page, owner):
    other = page.context.new_page()
    # The browser is answered from the file, and contacts nobody.
    other.route("**/*", lambda route: route.fulfill(path=owner.folder / "verify.html"))
    other.goto("http://verifier.test/")
    assert "Save this page" in other.inner_text("#result")
    other.close()
