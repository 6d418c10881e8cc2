"""A Dask cluster of separate processes on 127.0.0.1, none of which knows the ledger or its keys."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec

from support.postgres import unavailable
from support.stores import eventually

_SCHEDULER = """
import asyncio, sys, distributed
async def main():
    options = dict(host="127.0.0.1", dashboard=False, dashboard_address="127.0.0.1:0")
    async with distributed.Scheduler(port=0, scheduler_file=sys.argv[1], **options) as scheduler:
        await scheduler.finished()
asyncio.run(main())
"""


class Cluster:
    def __init__(self, folder):
        if find_spec("distributed") is None:
            unavailable("Dask's distributed is not installed")
        self.folder, self.workers = folder, []

    def __enter__(self):
        file = self.folder / "scheduler.json"
        self.scheduler = self._start("-c", _SCHEDULER, file)
        eventually(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]
        return self

    def __exit__(self, *_):
        for process in (*self.workers, self.scheduler):
            process.kill()
            process.wait()

    def client(self):
        from distributed import Client

        return Client(self.address, set_as_default=False)

    def grow_to(self, count):
        """Start workers of one thread each, until that many live."""
        self.workers = [each for each in self.workers if each.poll() is None]
        options = ["--host", "127.0.0.1", "--nthreads", "1", "--no-nanny", "--no-dashboard"]
        options += ["--dashboard-address", "127.0.0.1:0", "--local-directory", self.folder]
        while len(self.workers) < count:
            self.workers.append(self._start("-m", "dask", "worker", self.address, *options))
        with self.client() as client:
            eventually(lambda: len(client.nthreads()) == count)

    def _start(self, *arguments):
        bare = {k: v for k, v in os.environ.items() if not k.startswith("EVALLEDGER_")}
        with (self.folder / "log").open("ab") as log:
            command = [sys.executable, "-P", *arguments]
            return subprocess.Popen(command, cwd=self.folder, env=bare, stdout=log, stderr=log)
