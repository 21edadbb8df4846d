"""Real databases behind one small interface."""

import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager
from glob import glob

import pytest

import dtree


class Database:
    def __init__(self, dialect, connection):
        self.dialect, self.connection = dialect, connection

    def store(self, columns, table="t"):
        """`columns` maps each name to its SQL type and its values. An `id` counts the rows."""
        n_rows = len(next(iter(columns.values()))[1])
        columns = {"id": ("integer", range(n_rows)), **columns}
        definitions = ", ".join(f"{_quoted(name)} {kind}" for name, (kind, _) in columns.items())
        self.connection.execute(f"DROP TABLE IF EXISTS {_quoted(table)}")
        self.connection.execute(f"CREATE TABLE {_quoted(table)} ({definitions})")
        mark, name = (
            ("%s", _quoted(table).replace("%", "%%"))
            if self.dialect == "postgresql"
            else ("?", _quoted(table))
        )
        rows = ", ".join([f"({', '.join([mark] * len(columns))})"] * n_rows)
        values = [
            value for row in zip(*(values for _, values in columns.values()), strict=True) for value in row
        ]
        self.connection.execute(f"INSERT INTO {name} VALUES {rows}", values)

    def predict(self, model, table="t"):
        rows = self.connection.execute(dtree.to_sql(model, table, self.dialect, keep="id")).fetchall()
        return [row[1:] for row in sorted(rows)]


def _quoted(name):
    return '"' + name.replace('"', '""') + '"'


@contextmanager
def connect(dialect):
    opener = {"sqlite": _sqlite, "duckdb": _duckdb, "postgresql": _postgresql}[dialect]
    with opener() as connection:
        if dialect != "sqlite":
            connection.execute("SET timezone = 'Asia/Tokyo'")  # which must change no answer
        yield Database(dialect, connection)


def _sqlite():
    return closing(sqlite3.connect(":memory:"))


def _duckdb():
    return pytest.importorskip("duckdb").connect(config={"threads": 1, "autoinstall_known_extensions": False})


@contextmanager
def _postgresql():
    psycopg = pytest.importorskip("psycopg")
    initdb = shutil.which("initdb") or max(glob("/usr/lib/postgresql/*/bin/initdb"), default=None)
    if initdb is None:
        pytest.skip("PostgreSQL is not installed")
    pg_ctl = os.path.join(os.path.dirname(initdb), "pg_ctl")
    user = "nobody" if os.name == "posix" and os.geteuid() == 0 else None  # The server refuses to be root.
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(*command):
            subprocess.run(
                [*command, "-D", "data"], user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL
            )

        password = os.urandom(16).hex()
        with open(os.path.join(folder, "password"), "w") as file:
            file.write(password)
        run(
            initdb, "-U", "test", "-A", "scram-sha-256", "--pwfile=password", "-E", "UTF8", "--locale=C", "-N"
        )
        options = f"-p {port} -h 127.0.0.1 -c unix_socket_directories= -c fsync=off"
        run(pg_ctl, "start", "--wait", "-l", "log", "-o", options)
        try:
            login = {"host": "127.0.0.1", "port": port, "user": "test", "password": password}
            with psycopg.connect(**login, dbname="postgres", autocommit=True) as connection:
                yield connection
        finally:
            run(pg_ctl, "stop", "--wait", "-m", "immediate")
