import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gcn.tables import ids, seen
from gcn.tables.hashing import Hashed, TextTable

texts = st.lists(st.text("ab\0é", max_size=20), min_size=1, max_size=600)


@pytest.mark.parametrize("rows", ["40,7\n7,900\n", "900,7\n7,40\n"])
def test_integer_ids_are_ordered_by_value(rows, build):
    graph = build(rows)
    assert (graph.ids.to_pylist(), graph.degree.tolist()) == (["7", "40", "900"], [3, 2, 2])


@pytest.mark.parametrize(
    "ordered",
    [
        ["007", "7", "9007199254740992", "9007199254740993", "NA"],
        ["+7", "-0", "0", "0x7", "7"],
        ["-5", "0", "9007199254740992", "9007199254740993", "9223372036854775807"],
        ["9", "10", "18446744073709551616", "100000000000000000000"],
    ],
)
@pytest.mark.parametrize("block_size", [2, 1000])
def test_ids_come_back_as_typed(ordered, block_size, build):
    edges = "from,to\n" + "".join(f"{id_},{ordered[1]}\n" for id_ in reversed(ordered))
    for nodes in None, "id\n" + "\n".join(reversed(ordered)):
        graph = build(edges, nodes, block_size=block_size)
        assert (graph.ids.to_pylist(), graph.degree[1]) == (ordered, len(ordered))


@pytest.mark.parametrize("kind", [pa.int8(), pa.uint64(), pa.float64(), pa.decimal128(5), pa.large_string()])
def test_ids_of_any_type_join_with_text(kind, build):
    nodes = pa.table({"id": pa.array(["3", "1", "2"]).cast(kind)})
    graph = build("from,to\n1,3\n01,2\nx,2\n", nodes, unknown_nodes="drop")
    assert graph.degree.tolist() == [2, 1, 2]


def test_a_word_among_numeric_ids_is_pointed_out(prepare):
    assert "except 'NaN'" in prepare("from,to\n1,2\n3,NaN\n").manifest()["report"]["notes"][-1]


@given(texts)
def test_text_is_ordered_by_code_point(values):
    array = pa.array([f"user{value}" for value in values], pa.large_string())
    assert array.take(ids.order(array)).to_pylist() == sorted(array.to_pylist())


@given(texts, texts, st.booleans())
def test_the_table_is_exact_even_where_all_hashes_collide(known, sought, colliding):
    def hashed(values):
        result = Hashed.of(pa.array(["sliced off", *values])[1:])
        if colliding:
            result.hashes[:] = 5
        return result

    table = TextTable(hashed(known))
    assert table.earlier.tolist() == [known.index(x) if x in known[:i] else -1 for i, x in enumerate(known)]
    assert table.find(hashed(sought)).tolist() == [known.index(x) if x in known else -1 for x in sought]


@pytest.mark.parametrize(
    "spelling", [lambda i: f"node-{i}", lambda i: i * 10**12, lambda i: i if i % 97 else "x"]
)
def test_the_compiled_path_equals_arrows(spelling, build, monkeypatch):
    ends = np.random.default_rng(0).integers(900, size=(1500, 2)).tolist()
    edges = "from,to\n" + "".join(f"{spelling(a)},{spelling(b)}\n" for a, b in ends)
    plain = build(edges)
    monkeypatch.setattr(ids, "FEW_IDS", 0)
    monkeypatch.setattr(seen, "FEW_IDS", 0)
    fast = build(edges, block_size=128)
    assert (fast.ids, (fast.adjacency != plain.adjacency).nnz) == (plain.ids, 0)
