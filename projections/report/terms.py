"""The terms that reports use, each explained in the passage where it first appears."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ..common.document import Block, Fields, Heading, Note, Table, Text
from ..statistics import LEVEL


class _Term(NamedTuple):
    pattern: str
    meaning: str
    kinds: Sequence[str] = ()
    """The kinds of report in which it has this meaning. Empty for all."""


_CAMPAIGN, _SEARCH, _MEMORY = ["campaign"], ["workload"], ["exploration"]
_SELECTOR = ["campaign", "selector", "discovery"]
_TERMS = [
    _Term("arms?", "An arm is one change to the agent, or the agent unchanged.", _CAMPAIGN),
    _Term("no[_-]op", "no_op is the agent unchanged.", _SELECTOR),
    _Term("baseline", "The baseline is what the others are measured against.", _CAMPAIGN),
    _Term(
        "valid[_ ]success",
        "Valid success is the score of an answer that kept the task's rules, from 0 to 1.",
    ),
    _Term("cells?", "A cell is one planned try at one task."),
    _Term("(?-i:n)", "n counts the results behind a figure."),
    _Term("effects?", "An effect is a difference from the baseline.", _CAMPAIGN),
    _Term("95% interval", "The 95% interval is the range in which the true value probably lies."),
    _Term(
        "p",
        f"p says how often chance alone would give so large a difference; {LEVEL} or less is taken "
        "to show a real one.",
        _CAMPAIGN,
    ),
    _Term("holm", "Holm correction raises p to allow for the number of things compared."),
    _Term("gaffke's bound", "Gaffke's bound is a cautious way to compute an interval."),
    _Term("task groups?", "A task group is tasks so alike that they count as one.", _SELECTOR),
    _Term("win/tie/harm", "Win/tie/harm is how often it did better, the same and worse."),
    _Term("arena", "An arena is the program that sets the tasks and scores the answers."),
    _Term(r"pass\^\d+", "pass^k is the chance of solving a task in every one of k tries."),
    _Term(r"pass@\d+", "pass@k is the chance of solving a task in at least one of k tries."),
    _Term("stderr", "stderr, the standard error, says how far a score may be off by chance."),
    _Term("tokens", "Tokens are the pieces of text by which a model's work is billed."),
    _Term("parity", "Parity checks that the baseline gives the same result each time.", _CAMPAIGN),
    _Term("locked[_-]best", "Locked-best is the one change that did best in training.", _SELECTOR),
    _Term("confidence", "Confidence is how sure the selector was of its choice.", _SELECTOR),
    _Term("family", "A family is one kind of change to the agent.", _SELECTOR),
    _Term("fitted", "Fitted means trained.", _SELECTOR),
    _Term("calibrat(ed|ions?)", "Calibration tunes how sure a selector must be to act.", _SELECTOR),
    _Term("slices", "A slice is the tasks that share a tag.", _CAMPAIGN),
    _Term("seeds", "A seed fixes a run's random choices.", _CAMPAIGN),
    _Term("recomputed", "Stated is what the source claims; recomputed is what its records give."),
    _Term("records?", "A record is one try at one task.", ["run"]),
    _Term("candidates?", "A candidate is one combination of settings.", _SEARCH),
    _Term(
        "pareto front",
        "The Pareto front holds those that nothing beats in one goal without losing in another.",
    ),
    _Term("generation", "A generation is one step of the search.", _SEARCH),
    _Term("memory", "The memory is the notes that the agent is given.", _MEMORY),
    _Term("branch", "A branch is one line of revisions, made apart from the others.", _MEMORY),
    _Term("merges?", "A merge joins the branches' notes.", _MEMORY),
    _Term("deep rounds", "Deep rounds revise the notes after the branches were joined.", _MEMORY),
    _Term("lineage", "Lineage is what each thing was made from."),
    _Term("(digest|sha-256)", "A digest is a short code that changes if the content does."),
]
_POINTS = _Term("mean", "Tables write 5 points as 0.050, and 100 points as 1.")

EVIDENCE_TERMS = Note(
    "An event is one signed entry of the ledger, and the fingerprint identifies the ledger. A "
    "seal signs the root, a code that changes if any event does. Replay checks each step against "
    "the rules again. An anchor is an outsider's word that they saw a seal. A runner signs "
    "results, and a holder is whoever has a key."
)


class Glossary:
    """Explains each term once, for sections that are given to it in the order of reading."""

    def __init__(self, kind: str, opening: str) -> None:
        """``opening`` is the report's finding, which explains the terms that it uses."""
        own = [term for term in _TERMS if not term.kinds or kind in term.kinds]
        self._left = [term for term in own if term.pattern != "95% interval"]
        if "95% interval" not in opening:
            self._left = own
        if "points out of 100" in opening:
            self._left.append(_POINTS)

    def explained(self, blocks: Sequence[Block]) -> list[Block]:
        """Return the blocks with a note on the new terms at the end of each passage."""
        written: list[Block] = []
        start = 0
        for place, block in enumerate(blocks):
            if isinstance(block, Heading) and place and not isinstance(blocks[place - 1], Heading):
                written += self.notes(blocks[start:place])
                start = place
            written.append(block)
        return [*written, *self.notes(blocks[start:])]

    def notes(self, passage: Iterable[Block]) -> list[Note]:
        """Return a note on the terms that first appear in a passage, or none."""
        text = "\n".join(words for block in passage for words in _words_of(block))
        new = [term for term in self._left if re.search(rf"(?i)(?<![\w/-]){term.pattern}\b", text)]
        self._left = [term for term in self._left if term not in new]
        return [Note(" ".join(term.meaning for term in new))] if new else []


def _words_of(block: Block) -> Iterator[str]:
    match block:
        case Heading() | Text():
            yield block.text
        case Fields():
            yield from (f"{label} {value}" for label, value in block.pairs)
        case Table():
            yield from (*block.columns, *(cell for row in block.rows[:1] for cell in row))
        case _:
            pass  # Not every form shows pictures, and each has a table that says the same.
