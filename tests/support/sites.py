"""A ledger with something for every kind of page, and ways to serve and to read its pages."""

import csv
import http.client
import json
import threading
from contextlib import closing, contextmanager
from functools import partial
from html.parser import HTMLParser

from evalledger.tools.operations.ledgers import auditing
from evalledger.tools.web.viewer.following import LedgerFollower
from evalledger.tools.web.viewer.server import ViewerServer
from support.campaigns import write_campaign
from support.reports import HOSTILE
from support.systems import write_comparison
from support.workspace import Workspace

MARKUP = [
    "<script>document.title = 'ran'</script>",
    "<img src=x onerror=\"document.title = 'ran'\">",
    "[a link](https://e.test/) ![a picture](https://e.test/p.png)",
    '</div></article><a href="https://e.test/">{{ 7 * 7 }}</a><style>* { display: none }</style>',
]
QUESTION, GOOD_REPLY, BAD_REPLY = "Please add one to", "Certainly, that makes", "I would rather not"
ERASED = "Count to 0."
# The newer system is right on all tasks but t01, which the older one solves. It fails once on t02.
_SOLVE = f"""\
if (task.id, system.name) == ("t02", "old") and first_time("t02"):
    raise OSError({HOSTILE[3]!r})
right = n % 2 if system.name == "old" else n != 1
call = {{"function": {{"name": "add", "arguments": '{{"to": %d}}' % n}}}}
trace = [
    {{"role": "user", "content": f"{QUESTION} {{n}}."}},
    {{"role": "assistant", "content": None, "tool_calls": [call]}},
    {{"role": "tool", "name": "add", "content": {" ".join(MARKUP)!r}}},
    {{"role": "assistant", "content": f"{GOOD_REPLY} {{n + 1}}." if right else "{BAD_REPLY}."}},
]
return Answer(n + 1 if right else 0, trace=trace, metrics={{"latency": n}})"""


def browsable_ledger(folder):
    """Return a workspace with a comparison, a paired campaign with an erasure, and three runs."""
    space = Workspace(folder).init()
    space.quiz = write_comparison(space, solve=_SOLVE).ok("run", code=4)["id"]
    space.sums = write_campaign(space).ok("run")["id"]
    space.ok("erase", "--containing", ERASED, "--reason", "a customer asked")
    space.runs = [import_run(space, "early", 2), import_run(space, "late", 4)]
    rows = [("task_id", "model", "score"), ("x", "plain", 1), ("y", "plain", 1)]
    with (space.folder / "table.csv").open("w", newline="") as file:
        csv.writer(file).writerows([*rows, ("x", MARKUP[0], 1), ("y", MARKUP[0], 0)])
    space.table = space.ok("import", "table.csv")["id"]
    return space


def import_run(space, name, solved):
    """Import five tasks as tau-bench writes them, the first few solved, and return the run's id."""
    trials = [
        {
            "task_id": task,
            "reward": float(number < solved),
            "traj": [{"role": "assistant", "content": f"{name} answers {number}"}],
        }
        for number, task in enumerate(["a", "b", "c", "d", HOSTILE[3]])
    ]
    (space.folder / f"{name}.json").write_text(json.dumps(trials))
    return space.ok("import", f"{name}.json", "--keep-text")["id"]


@contextmanager
def served(space, location=None):
    """Serve a ledger from a thread of this process, and yield the server."""
    location = str(location or space.ledger)
    audit = partial(auditing, location, space.home)
    with (
        ViewerServer(0) as server,
        closing(LedgerFollower(location, audit(), audit)) as server.follower,
    ):
        thread = threading.Thread(target=server.serve_forever)
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()


def fetch(port, path, method="GET", host=None):
    """Ask our own server on loopback. The response has its body as ``text``."""
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
        connection.request(method, f"/{path}", headers={} if host is None else {"Host": host})
        response = connection.getresponse()
        response.text = response.read().decode()
        return response


def files_of(folder):
    """Return the text of each page of a site, by its path."""
    pages = folder.rglob("*.html")
    return {each.relative_to(folder).as_posix(): each.read_text("utf-8") for each in pages}


class Markup(HTMLParser):
    """The tags, attributes, ids and addresses in a page."""

    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.ids, self.addresses = [], set(), set(), set()
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes.update(name for name, _ in attrs)
        self.ids.update(value for name, value in attrs if name == "id")
        self.addresses.update(value for name, value in attrs if name in ("href", "src", "action"))
