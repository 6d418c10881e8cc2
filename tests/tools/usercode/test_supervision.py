"""Commands that speak no lines, the limit on a link's lines, and loading another base class."""

import sys
from abc import ABC, abstractmethod

import pytest

from evalledger.ledger.errors import InputError
from evalledger.tools.usercode.lines import NoAnswer
from evalledger.tools.usercode.link import Link, PeerGoneError
from evalledger.tools.usercode.loading import UserClass
from evalledger.tools.usercode.process import LineChild, run_command
from support.processes import is_gone, until


def test_a_command_gets_no_keys_and_leaves_nothing_running(tmp_path, monkeypatch):
    monkeypatch.setenv("EVALLEDGER_PASSPHRASE", "secret")
    script = 'sleep 600 & echo $! > pid; [ -z "$EVALLEDGER_PASSPHRASE" ] && exit 7'
    assert run_command(["sh", "-c", script], tmp_path, 60) == 7
    until(lambda: is_gone(int((tmp_path / "pid").read_text())))


def test_a_command_that_overruns_is_ended(tmp_path):
    with pytest.raises(NoAnswer, match="timed_out"):
        run_command(["sleep", "600"], tmp_path, 0.05)


def test_a_link_takes_a_line_at_the_limit_and_none_beyond():
    script = """read _; echo '{"id":0,"value":1}'; read _; echo '{"id":1,"value":10}'"""
    child = LineChild(["sh", "-c", script], longest=18)
    link = Link(child.lines, print)
    link.start()
    assert link.ask("first", {}).result(60) == 1
    with pytest.raises(PeerGoneError, match="over 18 bytes"):
        link.ask("second", {}).result(60)
    child.kill()


class Exam(ABC):
    @abstractmethod
    def solve(self, task): ...


def test_any_base_class_can_be_loaded(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    source = f"from {__name__} import Exam\nclass Quiz(Exam):\n    async def solve(self, task): ..."
    (tmp_path / "quiz.py").write_text(source)
    named = UserClass(Exam, "exam", "quiz.py:Quiz", tmp_path, {}, may_be_async=("solve",))
    assert isinstance(named(), Exam)
    assert (list(named.files()), named.terms()) == (["quiz.py"], {"exam_class": "Quiz"})
    with pytest.raises(InputError, match="solve is async"):
        UserClass(Exam, "exam", "quiz.py:Quiz", tmp_path, {})()
    with pytest.raises(InputError, match="did you mean Quiz"):
        UserClass(Exam, "exam", "quiz.py:Quizz", tmp_path, {})()
