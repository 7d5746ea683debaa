"""The manual's examples, as a reader would type them.

A fenced block is run, unless this file says why it cannot be and how it is checked instead.
"""

import csv
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import tomllib
from contextlib import ExitStack, chdir, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from random import Random

import duckdb
import pytest

from flows import cli

CHECKOUT = Path(__file__).resolve().parents[2]
README = (CHECKOUT / "README.md").read_text("utf-8")
PAGES = ["README.md", *dict.fromkeys(re.findall(r"docs/[\w-]+\.md", README.partition("## Manual")[2]))]
# Its examples change the source, so they run on a copy.
ARCHITECTURE = "docs/architecture.md"

# The sections whose `text` block is a picture of files.
PICTURES = {("docs/own-data.md", "Your own data"), ("docs/store.md", "Layout")}
# The sections whose commands need other hosts, containers or database servers.
ELSEWHERE = {("docs/operations.md", heading) for heading in ("Workers", "Compose", "Plain processes")}
# Commands that install, or that serve until they are stopped. Other tests of this folder start the servers.
NOT_RUN = ("make ", "source .venv/bin/activate", "gcnflow ui", "gcnflow serve")


@dataclass(frozen=True)
class Block:
    page: str
    heading: str
    language: str
    text: str

    @property
    def commands(self):
        return [shlex.join(words) for line in self.text.splitlines() if (words := shlex.split(line, True))]

    def runs(self, command):
        return (self.page, self.heading) not in ELSEWHERE and not command.startswith(NOT_RUN)


def blocks(page):
    text, heading, found = (CHECKOUT / page).read_text("utf-8"), "", []
    for match in re.finditer(r"^#+ ([^\n]+)|^```(\w*)\n(.*?)^```$", text, re.MULTILINE | re.DOTALL):
        heading = match[1] or heading
        if not match[1]:
            found.append(Block(page, heading, match[2], match[3]))
    assert len(re.findall("```|~~~", text)) == 2 * len(found), f"{page} has a block in another style"
    return found


def prose(page):
    return re.sub(r"```.*?```", "", (CHECKOUT / page).read_text("utf-8"), flags=re.DOTALL)


def write_tables(folder):
    """The tables that own-data.md pictures, with more rows, and two new nodes with their edges."""
    random = Random(0)
    words = {
        "seller": "Sells old maps and prints",
        "buyer": "Looks for rare stamps",
        "courier": "Drives a van",
    }
    kinds, vocabulary = list(words), " ".join(words.values()).split()
    ids = ["alice", "bob", "carol", *(f"user{number}" for number in range(399))]
    nodes, edges = [], []
    for at, node in enumerate(ids):
        kind = kinds[at % 3]
        bio = " ".join(random.choices(words[kind].split(), k=2) + random.choices(vocabulary, k=4))
        nodes.append(
            [node, kind * (at % 4 != 1), random.randint(18, 70), random.choice(["Paris", "Lyon"]), bio]
        )
        edges += [[node, random.choice(ids[at % 3 : at + 1 : 3])] for _ in range(2)]
    node_header, edge_header = ["id", "type", "age", "city", "bio"], ["source", "target"]
    tables = {
        "nodes": [node_header, *nodes[:-2]],
        "edges": [edge_header, *edges[:-4]],
        "new": [node_header, *nodes[-2:]],
        "links": [edge_header, *edges[-4:]],
    }
    folder.mkdir(parents=True)
    for name, rows in tables.items():
        with (folder / f"{name}.csv").open("w", newline="") as file:
            csv.writer(file).writerows(rows)


class Reader:
    """Follows the manual in one shell, with a home folder of its own."""

    def __init__(self, terminal, mirror):
        self.folder, self.wait_until = terminal.folder / "market", terminal.wait_until
        self.store = terminal.home / "store"
        self.environment = terminal.environment | {
            "HOME": str(terminal.folder),
            "PATH": f"{terminal.program.parent}{os.pathsep}{os.environ['PATH']}",
            "GCNFLOW_MIRROR": str(mirror),
        }
        self.exports, self.unused_files = "", set()
        write_tables(self.folder)

    def follow(self, page):
        examples = blocks(page)
        scripts = [block for block in examples if block.language == "python"]
        for block in examples:
            if block.language == "sh":
                self.type(filter(block.runs, block.commands))
            elif block.language == "yaml":
                name = re.match(r"# (\S+\.yaml)\n", block.text)[1]
                (self.folder / name).write_text(block.text)
                self.unused_files.add(name)
            elif block.language == "sql":
                with chdir(self.store):
                    assert duckdb.sql(block.text).fetchall()
            elif block.language == "python" and block is scripts[-1]:  # a page's blocks share their names
                (self.folder / "example.py").write_text("\n".join(script.text for script in scripts))
                self.run("python example.py")

    def type(self, commands):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        with ExitStack() as servers:
            for command in commands:
                command = command.replace("5001", str(port))
                if command.startswith("mlflow models serve"):
                    servers.enter_context(self.serving(command, port))
                elif command.startswith("curl"):
                    assert '"label"' in self.run(command)
                else:
                    self.run(command)

    def run(self, command):
        with self.started(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            output, errors = process.communicate(timeout=600)
        assert process.returncode == 0, f"{command}\n{errors}"
        if printed := re.search("export MLFLOW_TRACKING_URI=.*", output):  # README.md says to
            self.exports = printed[0]
        self.unused_files -= set(command.split())
        return output

    @contextmanager
    def serving(self, command, port):
        def listens():
            assert server.poll() is None, command
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        with self.started(command) as server:
            self.wait_until(listens)
            yield

    @contextmanager
    def started(self, command, **streams):
        with subprocess.Popen(
            ["bash", "-c", f"{self.exports}\n{command}"],
            cwd=self.folder,
            env=self.environment,
            text=True,
            start_new_session=True,
            **streams,
        ) as process:
            try:
                yield process
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)


@pytest.mark.slow
def test_the_examples_run_in_order(terminal, shared_data):
    reader = Reader(terminal, shared_data / "mirror")
    for page in PAGES:
        if page != ARCHITECTURE:
            reader.follow(page)
    assert not reader.unused_files
    # The manual only schedules this job, and says that `predict` runs it once.
    reader.run("gcnflow predict answers.yaml")
    written = {"labels.csv": 400, "all.parquet": 400, "new-labels.csv": 2, "answers.parquet": 400}
    assert {name: len(duckdb.sql(f"FROM '{reader.folder / name}'")) for name in written} == written


def apply(edit, root):
    """A block names its file in its first line. It is code to append, or a diff that only adds lines."""
    name, code = re.fullmatch(r"# (\S+\.py)\n(.*)", edit.text, re.DOTALL).groups()
    source = (root / name).read_text("utf-8") if (root / name).exists() else ""
    if edit.language == "diff":
        lines = code.splitlines(keepends=True)
        before = "".join(line[1:] for line in lines if line[0] == " ")
        assert source.count(before) == 1
        (root / name).write_text(source.replace(before, "".join(line[1:] for line in lines)), "utf-8")
    else:
        (root / name).write_text(source + code, "utf-8")


@pytest.mark.slow
def test_a_model_and_a_dataset_are_added_as_described(terminal, tmp_path):
    copy = tmp_path / "copy"
    for name in ("gcn", "infra", "tasks", "flows", "tests/gcn"):
        shutil.copytree(CHECKOUT / name, copy / name)
    write_tables(tmp_path / "mirror" / "club")
    reader = Reader(terminal, tmp_path / "mirror")
    reader.environment["PYTHONPATH"] = str(copy)
    *edits, commands = blocks(ARCHITECTURE)
    for edit in edits:
        apply(edit, copy)
    reader.type(commands.commands)
    assert '"alice",' in reader.run("gcnflow predict club --graph club")  # which loads the weights
    conformance = shlex.quote(str(copy / "tests/gcn/models/test_conformance.py"))
    reader.run(f"python -m pytest --rootdir {shlex.quote(str(copy))} {conformance} -k self-training")


def test_every_page_is_in_the_manuals_table():
    assert set(PAGES[1:]) == {f"docs/{page.name}" for page in (CHECKOUT / "docs").glob("*.md")}


@pytest.mark.parametrize("page", PAGES)
def test_what_is_not_run_is_accounted_for(page):
    languages = ("sh", "python", "diff") if page == ARCHITECTURE else ("sh", "python", "yaml", "sql")
    for block in blocks(page):
        if block.language not in languages:
            assert (block.language, (page, block.heading) in PICTURES) == ("text", True), block
        elif block.language == "sh":
            subprocess.run(["bash", "-n"], input=block.text, text=True, check=True)
            for command in block.commands:
                check_without_running(command)
    for command in re.findall(r"`((?:gcnflow|make|pip|python) [^`]+)`", prose(page)):
        # Optional parts, such as [--seeds N], count as given.
        check_without_running(shlex.join(shlex.split(re.sub(r"\[(--.*?)\]", r"\1", command))))


def check_without_running(command):
    """What the command names in this project exists."""
    if match := re.search(r"(?:^| )gcnflow (.*)", command):
        words = ["1" if word == "VERSION" else word for word in shlex.split(match[1])]
        # A command that is only named is checked by asking for its help, which exits.
        with suppress(SystemExit):
            cli.parse(words if words[1:] else [*words, "--help"])
    elif match := re.match(r"make (\S+)", command):
        assert f"\n{match[1]}:" in (CHECKOUT / "Makefile").read_text()
    elif match := re.match(r"pip install '\.\[(.*)\]'", command):
        project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
        assert set(match[1].split(",")) <= project["optional-dependencies"].keys()
    elif match := re.match(r"python -m (\S+)", command):
        assert (CHECKOUT / f"{match[1].replace('.', '/')}.py").is_file()
    elif match := re.match(r"(?:cd|python) (\S+)", command):
        assert (CHECKOUT / match[1]).exists()


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page)):
        target = (CHECKOUT / page).parent / path if path else CHECKOUT / page
        assert target.is_file()
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
