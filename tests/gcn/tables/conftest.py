import itertools

import pytest

import gcn


@pytest.fixture
def prepare(tmp_path):
    """Stores tables that are given as the text or bytes of a file, or as anything that gcn.prepare takes."""
    numbers = itertools.count()

    def as_table(table, name):
        if not isinstance(table, str | bytes):
            return table
        path = tmp_path / str(next(numbers)) / name
        path.parent.mkdir()
        path.write_bytes(table.encode() if isinstance(table, str) else table)
        return path

    def prepare(edges, nodes=None, **options):
        tables = as_table(edges, "edges.csv"), as_table(nodes, "nodes.csv")
        return gcn.prepare(*tables, store=tmp_path / "store", name="g", **options)

    return prepare


@pytest.fixture
def build(prepare):
    return lambda *tables, **options: gcn.load(prepare(*tables, **options))


@pytest.fixture
def refused(prepare):
    def refused(*tables, **options):
        with pytest.raises(gcn.InputError) as caught:
            prepare(*tables, **options)
        return str(caught.value)

    return refused
