import subprocess
import sys
from importlib.metadata import version

import pytest

from flows import cli
from flows.cli import options
from flows.job import Job
from flows.reproduction import Reproduction


def job(*arguments):
    return options.build(Job, cli.parse(["run", *map(str, arguments)]))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("run corra", ["corra", "cora"]),
        ("prepare corra", ["corra", "cora"]),
        ("run digits --model gnc", ["gnc", "gcn-paper"]),
        ("run digits --sedes 3", ["--sedes", "Did you mean --seeds?", "gcnflow run --help"]),
        ("run digits --weight-decay=0", ["--set weight_decay=VALUE"]),
        ("run nodes.csv", ["--edges FILE --nodes FILE"]),
        ("run edges.csv nodes.csv", ["nodes.csv", "--edges and --nodes"]),
        ("run --edges edges.csv --nodes nodes.csv", ["Add --label COLUMN"]),
        ("run --edges edges.csv", ["Add --nodes FILE and --label COLUMN"]),
        ("reproduce --tables paper", ["'paper'", "papers"]),
        ("predict", ["models:/NAME"]),
        ("run digits --seeds 0", ["--seeds", "greater than or equal to 1"]),
        ("run digits --seeds many", ["--seeds", "many"]),
        ("run digits --set epocs=3", ["epocs", "epochs"]),
        ("run digits --set epochs=soon", ["epochs", "soon"]),
        ("run digits --set epochs", ["FIELD=VALUE"]),
        ("run digits --device tpu", ["--device", "cuda"]),
        ("run digits --name a/b", ["--name", "letters"]),
        ("run absent.yaml", ["absent.yaml", "No such file"]),
        ("run", ["--edges"]),
        ("walk", ["walk", "run"]),
    ],
)
def test_a_mistake_is_one_line_that_names_it(arguments, words, capsys):
    assert cli.main(arguments.split()) == 2
    output, errors = capsys.readouterr()
    assert (output, len(errors.splitlines())) == ("", 1)
    assert [word for word in words if word not in errors] == []


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("dataset: digits\nseed: 3", "job.yaml: seed: Unknown key. Did you mean seeds?"),
        ("dataset: digits\nseeds: 3\nseeds: 4", "line 3"),
        ("dataset: digits\n\tseeds: 3", "line 2"),
        ("dataset: digits\nseeds: 2.5", "job.yaml: seeds:"),
        ("- digits", "keys and values"),
        ("", "keys and values"),
    ],
)
def test_a_mistake_in_a_job_file_names_the_place(text, words, tmp_path, capsys):
    (tmp_path / "job.yaml").write_text(text)
    assert cli.main(["run", str(tmp_path / "job.yaml")]) == 2
    assert words in capsys.readouterr().err


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_job_file_equals_its_flags_and_finds_files_beside_it(tmp_path, encoding):
    edges, nodes, file = (tmp_path / name for name in ("edges.csv", "nodes.csv", "job.yml"))
    edges.touch()
    nodes.touch()
    text = "edges: edges.csv\nnodes: nodes.csv\nlabel: no\nid: 1\n"
    text += "unknown-nodes: drop\nignore: [größe, b]\nmodel: gcn"
    file.write_text(text, encoding, newline="\r\n")
    flags = ["--label", "no", "--id", "1", "--unknown-nodes", "drop", "--ignore", "größe,b", "--model", "gcn"]
    assert job(file) == job("--edges", edges, "--nodes", nodes, *flags)


def test_flags_override_the_job_file(tmp_path):
    (tmp_path / "job.yaml").write_text("dataset: digits\nmodel: [gmnn]\nseeds: 9\nset: {epochs: 7, lr: 1e-3}")
    built = job(tmp_path / "job.yaml", "--seeds", 2, "--model", "gcn", "--set", "epochs=8")
    recipes = built.recipes()
    assert [recipe.name for recipe in recipes] == ["gcn", "mlp", "label-propagation"]
    assert (built.seeds, recipes[0].epochs, recipes[0].lr) == (2, 8, 0.001)


def test_reproduce_takes_its_tables_as_a_flag():
    arguments = cli.parse(["reproduce", "--tables", "papers,defaults"])
    assert options.build(Reproduction, arguments).tables == ["papers", "defaults"]


def test_baselines_are_candidates_only_where_no_recipe_is_named():
    assert job("digits").may_register("mlp")
    assert not job("digits", "--model", "gcn").may_register("mlp")


@pytest.mark.parametrize(
    ("arguments", "words"), [([], "gcnflow run digits"), (["--version"], f"gcnflow {version('gcnflow')}")]
)
def test_it_introduces_itself(arguments, words, capsys):
    with pytest.raises(SystemExit, match="0"):
        cli.main(arguments)
    assert words in " ".join(capsys.readouterr().out.split())


def test_help_imports_nothing_heavy():
    code = "import sys; from flows import cli; cli.parse(['run', 'x']); print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "flows.job" in modules
    assert not modules & {"dask", "mlflow", "numpy", "pandas", "prefect", "pyarrow", "torch"}
