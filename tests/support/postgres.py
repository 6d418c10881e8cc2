"""A throw-away PostgreSQL server, which listens only on a socket in its own folder."""

import hashlib
import hmac
import itertools
import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from base64 import b64encode
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import quote

import pytest

PASSWORD = "hunter2-s3cret"


def unavailable(reason):
    """Skip; in CI, fail."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def _programs():
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    initdb = shutil.which("initdb") or (debian[-1] if debian else None)
    if initdb is None or find_spec("psycopg") is None:
        unavailable("PostgreSQL's initdb, or psycopg, is not installed")
    return Path(initdb).resolve().parent


def _quick_verifier():
    """``PASSWORD`` as a server stores it (RFC 5802), but hashed once and not 4,096 times."""
    salt = os.urandom(16)
    salted = hashlib.pbkdf2_hmac("sha256", PASSWORD.encode(), salt, 1)
    stored_key = hashlib.sha256(hmac.digest(salted, b"Client Key", "sha256")).digest()
    server_key = hmac.digest(salted, b"Server Key", "sha256")
    parts = (b64encode(each).decode() for each in (salt, stored_key, server_key))
    return "SCRAM-SHA-256$1:{}${}:{}".format(*parts)


class Server:
    """Its superuser is ``owner``. Every role has the password ``PASSWORD``, and needs it."""

    def __init__(self):
        self._programs = _programs()
        self._schemas = itertools.count()
        self._process = None

    def __enter__(self):
        # Not pytest's folder: a socket's path must be short, and the server's user must reach it.
        self.folder = Path(tempfile.mkdtemp(prefix="evalledger-pg-"))
        self.data = self.folder / "data"
        self._as = {"cwd": self.folder}
        try:
            if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
                import pwd

                user = pwd.getpwnam("nobody")
                os.chown(self.folder, user.pw_uid, user.pw_gid)
                self._as |= {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
            (secret := self.folder / "password").write_text(_quick_verifier())
            secret.chmod(0o644)
            options = ["-U", "owner", "--pwfile", secret, "-A", "scram-sha-256", "-E", "UTF8"]
            command = [self._programs / "initdb", *options, "--no-locale", "--no-sync", self.data]
            subprocess.run(command, check=True, capture_output=True, **self._as)
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self.folder)

    def start(self, *settings, **options):
        import psycopg

        command = [self._programs / "postgres", "-D", self.data, "-k", self.folder, "-p", "5432"]
        for setting in ("listen_addresses=", "shared_buffers=16MB", *settings):
            command += ["-c", setting]
        with (self.folder / "log").open("ab") as log:
            self._process = subprocess.Popen(command, stdout=log, stderr=log, **self._as, **options)
        deadline = time.monotonic() + 120
        while True:
            try:
                return self.connect().close()
            except psycopg.OperationalError:
                alive = self._process.poll() is None and time.monotonic() < deadline
                assert alive, (self.folder / "log").read_text()
                time.sleep(0.05)

    def crash(self):
        """Stop at once, with no checkpoint, so that the next start must recover from the log."""
        if self._process is not None:
            self._process.send_signal(signal.SIGQUIT)
            self._process.wait(60)
            self._process = None

    def url(self, schema=None, user="owner", password=PASSWORD, database="postgres"):
        host = quote(str(self.folder), safe="")
        url = f"postgresql://{user}:{password}@/{database}?host={host}&port=5432"
        return f"{url}&schema={schema}" if schema else url

    def new_url(self):
        return self.url(f"ledger_{next(self._schemas)}")

    def connect(self, schema="public"):
        import psycopg

        return psycopg.connect(self.url(), autocommit=True, options=f"-c search_path={schema}")

    def execute(self, url, sql, parameters=None):
        """Run SQL as the owner, in the schema of ``url``."""
        with self.connect(schema_of(url)) as connection:
            cursor = connection.execute(sql, parameters)
            return cursor.fetchall() if cursor.description else []

    def dump(self, schema):
        """Return SQL statements that make the schema again, with all that it holds."""
        options = ["--schema", schema, "--inserts", "--no-owner", "--no-privileges"]
        script = subprocess.check_output([self._programs / "pg_dump", *options, self.url()])
        return re.sub(rb"(?m)^\\(un)?restrict .*\n", b"", script)

    def as_role(self, url, rights):
        """Return the URL of the same ledger for a new role that has only these rights."""
        schema = schema_of(url)
        role = f"role_{next(self._schemas)}"
        self.execute(
            url,
            f"CREATE ROLE {role} LOGIN PASSWORD '{PASSWORD}';"
            f"GRANT USAGE ON SCHEMA {schema} TO {role};"
            f"GRANT {rights} ON ALL TABLES IN SCHEMA {schema} TO {role}",
        )
        return self.url(schema, role)


def schema_of(url):
    return url.rpartition("schema=")[2]


@contextmanager
def pgbouncer(server, mode="transaction"):
    """Run PgBouncer on loopback before ``server``, and yield ``url(schema, database)``.

    The database ``one`` is a pool of one connection, and ``many`` of twenty.
    """
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    if program is None:
        unavailable("pgbouncer is not installed")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    target = f"host={server.folder} port=5432 dbname=postgres"
    users, settings = (server.folder / f"pgbouncer-{port}.{end}" for end in ("txt", "ini"))
    users.write_text(f'"owner" "{PASSWORD}"\n')
    settings.write_text(
        f"[databases]\none = {target} pool_size=1\nmany = {target} pool_size=20\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        f"auth_type = scram-sha-256\nauth_file = {users}\npool_mode = {mode}\n"
        "server_round_robin = 1\n"
    )
    for path in (users, settings):
        path.chmod(0o644)

    def url(schema=None, database="many"):
        address = f"postgresql://owner:{PASSWORD}@127.0.0.1:{port}/{database}"
        return f"{address}?schema={schema}" if schema else address

    with subprocess.Popen([program, "--quiet", settings], **server._as) as process:
        try:
            while not _listens(port):
                assert process.poll() is None
                time.sleep(0.02)
            yield url
        finally:
            process.kill()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
