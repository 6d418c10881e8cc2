"""What the name of a column says about it. Sets hold names as ``folded`` writes them."""

import re

from .rows import folded


def _joined(firsts: str, seconds: str) -> set[str]:
    """Return each first word joined to each second one; ``-`` stands for no word."""
    return {(a + b).replace("-", "") for a in firsts.split() for b in seconds.split()}


_UNITS = "task instance problem question sample doc item example case testcase test"
# Within one tier, two names are ambiguous. An earlier tier goes before a later one.
TASKS = (
    _joined(_UNITS, "id"),
    {"task", "instance", "problem", "item", "case", "testcase", "taskname", "qid"},
    _joined("prompt query scenario challenge puzzle", "id"),
    {"id"},
)
# Where no column has one of those names, the first of these that the table has is the task.
OTHER_IDS = [
    *sorted(_joined(f"{_UNITS} prompt query q", "idx index no num number name")),
    *["uniqueid", "uid", "uuid", "key", "idx", "index", "i", "no", "row", "unnamed0"],
]
QUESTIONS = ["userinput", "question", "query", "input", "inputs", "prompt", "instruction"]
TRIALS = _joined("trial seed epoch run attempt repeat repetition rep", "- id index idx number")
SYSTEMS = _joined("system model llm agent arm method variant", "- id name")
_OUTCOMES = "resolved solved passed pass success correct"
YES_OR_NO = _joined("- is", _OUTCOMES)
SCORES = YES_OR_NO | {"score", "reward", "acc", "accuracy", "exactmatch", "pass1"}
VAGUE_SCORES = {"result", "outcome", "value", "grade", "status"}
SUCCESSES = {"successes", "passes", "successcount"} | _joined("n num", f"{_OUTCOMES} successes")
TRIES = {"trials", "attempts", "n"} | _joined("n num", "trials samples attempts runs")
FIGURES = _joined("metric measure benchmark dataset split subject category", "- s name")
"""In a table without ids, these say which figure a row gives."""
ERRORS = _joined("error err exception", "- s msg message type info")

_NOT_SCORES = re.compile(
    r"(.* )?(cost|price|usd|time|seconds|latency|duration|tokens|temperature|index|error)s?( .*)?"
    # What was asked and answered may be 0 or 1 too. A name such as answer_f1 is still a score.
    r"|(.* )?(label|answer|target|gold|truth|expected|pred|prediction|predicted|output"
    r"|response|confidence|prob|probability|difficulty|weight|fold"
    # Settings, and the numbers of trials.
    r"|temp|top ?[pk]|min p|lr|learning rate|threshold|penalty|dropout|shot|effort|complexity"
    r"|hardness|level|id|idx|number|trial|seed|epoch|attempt|turn|step|round|iteration|retries"
    # Flags.
    r"|flag|flagged|truncated|cached|skipped|done|finished|terminated|timeout|timed out|retried"
    r"|filtered|enabled|stream|code)s?"
    r"|(is|has|was|use|used|do) .*"
)
_METRICS = re.compile(r"\b(f1|em|bleu|rouge.?|precision|recall|match|acc|accuracy)\b")
_SAYS_SCORE = re.compile(
    r"(.* )?(score|reward|acc|accuracy|f1|em|match|correct|correctness|passed|resolved|solved"
    r"|verdict|grade|result|outcome|faithfulness|relevancy|pass [0-9]+)|acc norm"
)
# Numbers under these names describe a task, and raise no warning about the scores beside them.
_DESCRIPTIONS = re.compile(
    r"(.* )?(id|idx|no|number|step|turn|call|length|size|level|year|rank|count|total|sum"
    r"|diff|difference|delta|version|elapsed|sec|ms)s?|(n|num) .*|n||unnamed 0"
)


def _words(name: str) -> str:
    """Return a name as words in lower case: ``topP`` and ``top_p`` are ``top p``."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))


def is_never_a_score(name: str) -> bool:
    """Whether a name is that of a cost, an answer, a setting, a trial's number or a flag."""
    return _NOT_SCORES.fullmatch(_words(name)) is not None


def is_a_metric(name: str) -> bool:
    """Whether a name holds that of a well-known metric."""
    return _METRICS.search(_words(name)) is not None


def says_score(name: str) -> bool:
    """Whether a name says that its column is a score, as ``judge_score`` does."""
    return folded(name) in SCORES or _SAYS_SCORE.fullmatch(_words(name)) is not None


def is_a_description(name: str) -> bool:
    """Whether numbers under this name only describe a task."""
    return _DESCRIPTIONS.fullmatch(_words(name)) is not None
