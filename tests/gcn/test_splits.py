import numpy as np
import pyarrow as pa

from gcn import Split
from gcn.splits import hash_split, id_fractions


def test_the_hash_is_xxh64_of_the_text():
    # The published XXH64 values of "" and "a". Stored models rely on nodes never changing parts.
    assert id_fractions(pa.array(["", "a"])).tolist() == [
        0xEF46DB3751D8E999 / 2**64,
        0xD24EC4F1A98C6E5B / 2**64,
    ]
    assert id_fractions(pa.array([7])) == id_fractions(pa.array(["7"]))


def test_nodes_keep_their_part_as_the_graph_grows():
    ids, labels = pa.array(np.arange(20_000)), np.arange(20_000) % 3 - 1
    split = hash_split(ids, labels)
    assert (hash_split(ids[:500], labels[:500]) == split[:500]).all()
    assert ((split == Split.NONE) == (labels < 0)).all()
    np.testing.assert_allclose(np.bincount(split)[1:] / (labels >= 0).sum(), [0.6, 0.2, 0.2], atol=0.015)


def test_every_class_has_a_training_node():
    assert (hash_split(pa.array(np.arange(50)), np.arange(50)) == Split.TRAIN).all()
