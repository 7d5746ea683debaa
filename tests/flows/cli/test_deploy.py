import pytest

from flows.cli import deploy
from gcn.errors import InputError
from infra import schedules


def read(tmp_path, text, name=None):
    (tmp_path / "nightly.yaml").write_text(text)
    return deploy.read(str(tmp_path / "nightly.yaml"), name)


def test_a_file_is_for_training_or_scoring_and_its_paths_become_absolute(tmp_path):
    flow, name, job = read(tmp_path, "{edges: e.csv, nodes: n.csv, label: topic}", "topics")
    assert (flow, name, job.edges) == ("train", "topics", str(tmp_path / "e.csv"))
    flow, name, job = read(tmp_path, "{model: topics, out: a.csv}")
    assert (flow, name, job.out) == ("score", "topics-nightly", str(tmp_path / "a.csv"))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("dataset: digits", "needs the model's name"),
        ("model: models:/topics@champion", "needs `out`"),
        ("{name: a, edges: 'https://user:hunter2@host/e.csv'}", "holds a password"),
        ("{name: a, dataset: digits, sedes: 2}", "Did you mean seeds"),
    ],
)
def test_mistakes_in_the_file_are_named(tmp_path, text, words):
    with pytest.raises(InputError, match=words) as refusal:
        read(tmp_path, text)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("cron", "timezone", "flag"),
    [("nightly", "UTC", "--cron"), ("", "UTC", "--cron"), ("0 3 * * *", "Paris", "--timezone")],
)
def test_mistakes_in_the_schedule_are_named(cron, timezone, flag):
    with pytest.raises(InputError, match=flag):
        schedules.cron_schedule(cron, timezone)
