import pytest
from pydantic import ValidationError

from flows.source import Source
from gcn.tables.options import TableOptions


@pytest.mark.parametrize(
    ("fields", "name"),
    [
        ({"dataset": "cora"}, "cora"),
        ({"dataset": "s3://store/graphs/shop-type/0123/"}, "shop-type"),
        ({"edges": "/a/e.csv", "nodes": "/my shop/nodes.csv", "label": "page type"}, "my-shop-page-type"),
        ({"edges": "/shop/e.csv", "nodes": "/shop/nodes-*/*.csv", "label": 4}, "shop-4"),
        ({"edges": "https://me:secret@example.org/edges.csv?key=a/b"}, "example.org"),
    ],
)
def test_default_names(fields, name):
    assert Source(**fields).default_name == name


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({}, "Name a dataset"),
        ({"dataset": "cora", "directed": True}, "--directed is for tables"),
        ({"edges": "e.csv", "label": "y"}, "--nodes"),
        ({"edges": "e.csv", "encoding": "klingon"}, "no encoding"),
    ],
)
def test_mistakes(fields, message):
    with pytest.raises(ValidationError, match=message):
        Source(**fields)


def test_every_table_option_is_a_field_with_the_same_default():
    assert Source(edges="e.csv").table_options().tidied() == TableOptions()
    assert TableOptions.__dataclass_fields__.keys() < Source.model_fields.keys()
