"""What ``init --template`` writes runs as it is."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support.forger import Forger
from support.workspace import Workspace


class ChatHandler(BaseHTTPRequestHandler):
    """Only ``candidate-model`` can add. The very first request is refused."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.seen.append((self.path, self.headers["Authorization"], request))
        total = sum(map(int, re.findall(r"\d+", request["messages"][0]["content"])))
        answer = f"It is {total:,}." if request["model"] == "candidate-model" else None
        usage = {"prompt_tokens": 12, "completion_tokens": 3}
        body = json.dumps({"choices": [{"message": {"content": answer}}], "usage": usage})
        self.send_response(429 if self.server.seen[0][2] is request else 200)
        self.send_header("Retry-After", "0.125")
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def endpoint():
    with ThreadingHTTPServer(("127.0.0.1", 0), ChatHandler) as server:
        server.seen = []
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        yield server
        server.shutdown()
        thread.join()


def one_trial(space):
    plan = space.folder / "campaign.toml"
    plan.write_text(plan.read_text().replace("trials = 3", "trials = 1"))
    return space


@pytest.mark.parametrize("template", ["class", "command"])
def test_a_template_meets_its_criterion_without_a_warning(tmp_path, template):
    space = one_trial(Workspace(tmp_path).init("--template", template))
    space.ok("run")
    assert space.ok("report", "launch", "--strict")["criteria"]["outcome"] == "met"


def test_the_endpoint_template_asks_only_the_address_that_it_is_given(tmp_path, endpoint):
    space = one_trial(Workspace(tmp_path).init("--template", "openai"))
    space.env |= {"OPENAI_BASE_URL": "", "OPENAI_API_KEY": "key-of-the-test", "no_proxy": "*"}
    refused = space.run("run")
    assert refused.code and "set OPENAI_BASE_URL" in refused.out + refused.err
    assert space.ok("list") == []

    space.env["OPENAI_BASE_URL"] = f"http://127.0.0.1:{endpoint.server_port}/v1"
    space.ok("run", "--concurrency", 4)
    report = space.ok("report", "launch")
    assert [row["mean"] for row in report["systems"][:2]] == [0, 1]
    assert (report["cells"]["retried"], report["usage"][0]["tokens"]) == (1, 15)
    assert "retry after 0.125 s" in Forger(space).find("cell.aborted").data["message"]
    sent = {(path, key, request["temperature"]) for path, key, request in endpoint.seen}
    assert sent == {("/v1/chat/completions", "Bearer key-of-the-test", 0.7)}


def test_a_template_replaces_no_file(tmp_path):
    space = Workspace(tmp_path)
    (tmp_path / "ids.txt").write_text("mine")
    assert space.run("init", "--template", "command").code == 2
    assert space.run("init", "--template", "class", "--example").code == 2
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("ids.txt", "mine")]
