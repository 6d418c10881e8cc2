"""Small logs, witnesses and loopback servers for the tests of anchors."""

from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from threading import Thread

from evalledger.ledger.anchors.consistency import ConsistencyProof
from evalledger.ledger.anchors.cosignature import COSIGNATURE, cosign
from evalledger.ledger.format.merkle import MerkleTree, leaf_hash
from evalledger.ledger.format.note import Verifier
from evalledger.ledger.format.seal import Seal
from evalledger.ledger.format.signing import Signer
from evalledger.tools.operations.anchors.witness import WitnessService
from evalledger.tools.web.witness_server import WitnessServer
from support.authority import Authority

ORIGIN = "evals.example.org/test"


class Log:
    """A log with one leaf for each letter of ``history``."""

    def __init__(self, history, key=None, origin=ORIGIN):
        self.key = key or Signer.generate()
        self.verifier = Verifier(origin, self.key.public)
        self.tree = MerkleTree()
        for letter in history:
            self.tree.append(leaf_hash(letter.encode()))

    def fork(self, history):
        return Log(history, self.key, self.verifier.name)

    def seal(self, size=None):
        size = self.tree.size if size is None else size
        return Seal.sign(self.verifier.name, size, self.tree.root(size), self.key)

    def proof(self, old_size, size=None):
        return ConsistencyProof.make(self.tree.node, old_size, self.seal(size))


class Cosigner:
    """A witness that signs whatever it is shown."""

    def __init__(self, name):
        self.key = Signer.generate()
        self.verifier = Verifier(name, self.key.public, COSIGNATURE)
        self.policy_line = f"witness {name} {self.verifier}"

    def line(self, seal, seconds=1_800_000_000):
        return bytes(cosign(seal.note.text, self.verifier.name, self.key, seconds))


@contextmanager
def running(server, scheme="http"):
    """Run a server in a thread, and give its address."""
    poll_interval = (0.01,) if isinstance(server, ThreadingTCPServer) else ()
    thread = Thread(target=server.serve_forever, args=poll_interval)
    thread.start()
    try:
        yield f"{scheme}://127.0.0.1:{server.server_address[1]}"
    finally:
        server.shutdown()
        thread.join()
        server.server_close()


def answering(respond, tls=None, **headers):
    """Run a loopback server whose ``respond(body)`` gives a status and a body."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            status, body = respond(self.rfile.read(int(self.headers.get("Content-Length", 0))))
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_POST

        def log_message(self, *_):
            pass

    server = ThreadingTCPServer(("127.0.0.1", 0), Handler)
    if tls is None:
        return running(server)
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    return running(server, "https")


class Outside:
    """A witness and a timestamp authority on loopback, and a reviewer's options for them."""

    def __init__(self, folder, stack):
        self.authority = Authority(folder)
        self.service = WitnessService.create(folder / "w.db", "witness.example", Signer.generate())
        self.witness_url = stack.enter_context(running(WitnessServer(self.service)))
        self.tsa_url = stack.enter_context(answering(lambda q: (200, self.authority.reply(q))))
        self.policy = folder / "policy.txt"
        self.policy.write_text(f"witness w {self.service.verifier} {self.witness_url}\nquorum w\n")
        self.options = ["--policy", self.policy, "--tsa-root", self.authority.root_file]

    def serve(self, space):
        """Accept the workspace's ledger, and have it anchored here."""
        self.service.add_log(Verifier.parse(space.ok("anchor", "show")["log_keys"][0]))
        space.ok("anchor", "set", *self.options, "--tsa", self.tsa_url)
        return space
