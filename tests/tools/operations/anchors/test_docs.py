import re
import shlex
import shutil
from contextlib import ExitStack

from evalledger.tools.operations.anchors.witness import WitnessService
from evalledger.tools.operations.keyfiles import load_key
from evalledger.tools.web.witness_server import WitnessServer
from support.anchors import running
from support.shared import ROOT
from support.workspace import Workspace


def test_the_examples_run_in_order(tmp_path, outside):
    page = (ROOT / "docs" / "anchors.md").read_text("utf-8")
    space, known = Workspace(tmp_path), {"TSA_URL": outside.tsa_url}
    shutil.copy(outside.authority.root_file, tmp_path)
    with ExitStack() as stack:
        for language, block in re.findall(r"```(\w+)\n(.*?)```", page, re.S):
            if language == "text":
                policy = re.sub("WITNESS_[A-Z]+", lambda name: known[name[0]], block)
                (tmp_path / "witnesses.txt").write_text(policy)
                continue
            for line in block.splitlines():
                words = [known.get(word, word) for word in shlex.split(line)[1:]]
                if words[:2] == ["witness", "serve"]:  # On a free port, and without blocking.
                    folder = tmp_path / words[2]
                    service = WitnessService(folder / "witness.db", load_key(folder / "key.pem"))
                    known["WITNESS_URL"] = stack.enter_context(running(WitnessServer(service)))
                    known["WITNESS_KEY"] = str(service.verifier)
                    continue
                result = space.ok(*words)
                known.setdefault("FINGERPRINT", result.get("fingerprint"))
                if "log_keys" in result:
                    (known["LOG_KEY"],) = result["log_keys"]
    assert (result["verdict"], result["size"]) == ("passed", 4)
