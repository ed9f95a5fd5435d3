"""A real PostgreSQL on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

INITDB = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
needs_postgres = pytest.mark.skipif(not INITDB, reason="needs a PostgreSQL server: run .ci/packages")
PASSWORD = "not-for-logs"


class Postgres:
    def __init__(self, folder):
        self.folder, self.running = folder, False
        self.user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
        if self.user:
            shutil.chown(folder, self.user)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.url = f"postgresql://door:{PASSWORD}@127.0.0.1:{self.port}/postgres"
        (folder / "password").write_text(PASSWORD)
        self.run("initdb", "--no-sync", "--auth=scram-sha-256", "--pwfile=password", "--username=door")

    def run(self, program, *arguments):
        command = [Path(INITDB).resolve().with_name(program), "-D", "data", *arguments]
        subprocess.run(command, cwd=self.folder, user=self.user, check=True, stdout=subprocess.DEVNULL)

    def start(self):
        if not self.running:
            options = f"-h 127.0.0.1 -p {self.port} -k '' -F -N 20"
            self.run("pg_ctl", "start", "--log=log", "-o", options)
        self.running = True

    def empty(self):
        """Starts it if need be, and gives the address of a database with nothing in it."""
        self.start()
        statement = "DROP SCHEMA public CASCADE; CREATE SCHEMA public"
        with pytest.importorskip("psycopg").connect(self.url) as connection:
            connection.execute(statement)
        return self.url

    def stop(self):
        if self.running:
            self.run("pg_ctl", "stop", "--mode=fast")
        self.running = False


@contextmanager
def postgres_server():
    with tempfile.TemporaryDirectory() as folder:
        postgres = Postgres(Path(folder))
        try:
            yield postgres
        finally:
            postgres.stop()
