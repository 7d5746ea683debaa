import json
import os
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path
from random import Random

import psutil
import pytest

# A shell's background jobs ignore Ctrl-C, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


class Terminal:
    """A user's shell: an empty working folder and a new workspace."""

    def __init__(self, root):
        self.home, self.folder = root / "work space", root / "folder"
        self.folder.mkdir()
        self.program = Path(sys.executable).with_name("gcnflow")
        self.environment = {**os.environ, "GCNFLOW_HOME": str(self.home)}
        self.started = []

    def start(self, *arguments):
        pipe = subprocess.PIPE
        self.started.append(
            subprocess.Popen(
                [self.program, *arguments],
                cwd=self.folder,
                env=self.environment,
                stdout=pipe,
                stderr=pipe,
                text=True,
                start_new_session=True,
            )
        )
        return self.started[-1]

    def finish(self, process):
        output, errors = process.communicate(timeout=300)
        assert process.returncode == 0, errors
        return output

    def json(self, *arguments):
        return json.loads(self.finish(self.start(*arguments, "--json")))

    def refusal(self, *arguments):
        """The one line that a mistake prints."""
        process = self.start(*arguments)
        output, errors = process.communicate(timeout=300)
        assert (process.returncode, output, len(errors.splitlines())) == (2, "", 1), errors
        return errors

    def wait_until(self, condition, patience=300):
        """The condition's first true value."""
        deadline = time.monotonic() + patience
        while not (value := condition()):
            assert time.monotonic() < deadline
            time.sleep(0.5)
        return value

    def write_tables(self, nodes=300):
        """Three classes that both the features and the edges give away. More nodes extend the same graph."""
        random, classes = Random(0), ["<b>x</b>", "=1+1", "a|*b*"]
        node_rows, edge_rows = ["id,topic,x,y"], ["source,target"]
        for node in range(nodes):
            x, y = (random.gauss(node % 3 == axis, 0.7) for axis in (0, 1))
            node_rows.append(f"n{node},{classes[node % 3]},{x:.3f},{y:.3f}")
            edge_rows += [f"n{node},n{random.randrange(node % 3, node + 1, 3)}" for _ in range(2)]
        (self.folder / "nodes.csv").write_text("\n".join(node_rows))
        (self.folder / "edges.csv").write_text("\n".join(edge_rows))

    def rows(self, database, query):
        with closing(sqlite3.connect(self.home / database / f"{database}.db", timeout=60)) as connection:
            return connection.execute(query).fetchall()


class Family:
    """The descendants that some processes have now. Any of them may end while it is being looked at."""

    def __init__(self, *pids):
        self.members = [each for pid in pids for each in psutil.Process(pid).children(recursive=True)]

    def listening(self):
        pids = {each.pid for each in self.members}
        sockets = psutil.net_connections()
        return {each.laddr.ip for each in sockets if each.pid in pids and each.status == "LISTEN"}

    def having(self, condition):
        found = []
        for each in self.members:
            with suppress(psutil.NoSuchProcess):
                if condition(each):
                    found.append(each)
        return found

    def survivors(self, patience=10):
        deadline = time.monotonic() + patience
        while True:
            alive = self.having(lambda each: each.is_running() and each.status() != psutil.STATUS_ZOMBIE)
            if not alive or time.monotonic() > deadline:
                return alive
            time.sleep(0.05)


@pytest.fixture(scope="session")
def family():
    return Family


@pytest.fixture
def terminal(tmp_path):
    terminal = Terminal(tmp_path)
    yield terminal
    for process in terminal.started:
        process.kill()
        process.communicate()
