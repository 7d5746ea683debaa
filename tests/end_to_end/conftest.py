import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest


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

    def rows(self, database, query):
        with closing(sqlite3.connect(self.home / database / f"{database}.db", timeout=60)) as connection:
            return connection.execute(query).fetchall()


@pytest.fixture
def terminal(tmp_path):
    terminal = Terminal(tmp_path)
    yield terminal
    for process in terminal.started:
        process.kill()
        process.communicate()
