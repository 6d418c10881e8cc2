"""A stand-in for a model's HTTP endpoint on 127.0.0.1, and a campaign that calls it."""

import asyncio
import random
import threading
from collections import Counter

EVALUATION = """\
import asyncio, os, time
from evalledger import Answer, Evaluation, Task

class Echo(Evaluation):
    def __init__(self, tasks):
        self.size = tasks

    def tasks(self):
        return [Task(f"q{n}", f"say-{n}", target=f"say-{n}") for n in range(self.size)]

    async def solve(self, task, system, trial):
        began = time.monotonic()
        reader, writer = await asyncio.open_connection("127.0.0.1", int(os.environ["MOCK_PORT"]))
        writer.write(f"GET /{system.name}/{trial}/{task.query} HTTP/1.0\\r\\n\\r\\n".encode())
        head, _, body = (await reader.read()).decode().partition("\\r\\n\\r\\n")
        writer.close()
        if " 200 " not in head:
            raise RuntimeError(head)
        return Answer(body, metrics={"latency": time.monotonic() - began})

    def grade(self, task, output):
        return output == task.target
"""
CAMPAIGN = """\
study = "echo"
trials = {trials}
systems = [{{ name = "a" }}, {{ name = "b" }}, {{ name = "c" }}]
[evaluation]
class = "echo.py:Echo"
parameters = {{ tasks = {tasks} }}
[metrics]
accuracy = {{ range = [0, 1] }}
latency = {{ better = "lower", unit = "s" }}
"""


def write_echo_campaign(folder, tasks, trials):
    """Write a campaign of three systems. It finds the mock through ``MOCK_PORT``."""
    (folder / "echo.py").write_text(EVALUATION)
    (folder / "campaign.toml").write_text(CAMPAIGN.format(tasks=tasks, trials=trials))


class MockModel:
    """Echoes the end of a path after ``latency`` seconds, or refuses a share of the requests."""

    def __init__(self, latency, refused=0.0):
        self.latency, self.refused = latency, refused
        self.asked, self.answered = Counter(), Counter()
        self.at_once = self.most_at_once = 0

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        opening = asyncio.start_server(self._answer, "127.0.0.1", 0, backlog=1024)
        self._server = self._loop.run_until_complete(opening)
        self.port = self._server.sockets[0].getsockname()[1]
        self._thread = threading.Thread(target=self._loop.run_forever)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._server.close()
        self._loop.close()

    async def _answer(self, reader, writer):
        path = (await reader.readuntil(b"\r\n\r\n")).decode().split()[1]
        self.asked[path] += 1
        # Seeded by the request, so that the order in which requests arrive does not matter.
        if random.Random(f"{path} {self.asked[path]}").random() < self.refused:
            writer.write(b"HTTP/1.0 429 Too Many Requests\r\n\r\n")
        else:
            self.at_once += 1
            self.most_at_once = max(self.most_at_once, self.at_once)
            await asyncio.sleep(self.latency)
            self.at_once -= 1
            self.answered[path] += 1
            writer.write(f"HTTP/1.0 200 OK\r\n\r\n{path.rpartition('/')[2]}".encode())
        writer.close()
