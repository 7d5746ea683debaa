"""Real tables, from their files to a registered model, with options alone."""

import pytest

FOLDERS = {
    "cora-linqs": ("cora.cites cora.content.gz --label 1435", (2708, 5278, 7), 0.8),
    "citeseer-linqs": (
        "citeseer.cites citeseer.content.gz --label 3705 --unknown-nodes drop",
        (3312, 4536, 6),
        0.68,
    ),
    "cora-neo4j": ("cora_rels.parquet.gzip cora_nodes.parquet.gzip --label subject", (2708, 5278, 7), 0.8),
    "facebook": ("facebook_edges.csv facebook_target.csv --label page_type", (22470, 170823, 4), 0.85),
    "openflights": (
        "routes.dat airports.dat --label 4 --source 4 --target 6 --unknown-nodes drop",
        (7698, 18858, 237),
        0.5,
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("folder", FOLDERS)
def test_a_folder_becomes_a_registered_model(folder, terminal, shared_data):
    words, counts, accuracy = FOLDERS[folder]
    edges, nodes, *options = words.split()
    files = shared_data / "tables" / folder
    brief = ["--model", "gcn", "--seeds", "1", "--set", "epochs=40"]
    outcome = terminal.json("run", "--edges", files / edges, "--nodes", files / nodes, *options, *brief)
    assert tuple(outcome["graph"][key] for key in ("nodes", "edges", "classes")) == counts
    registered = outcome["registered"]
    assert (registered["name"], registered["promoted"]) == (f"{folder}-{options[1]}", True)
    assert registered["test_accuracy"] > accuracy


@pytest.mark.slow
def test_an_edge_list_alone_is_prepared_and_a_mistake_is_one_line(terminal):
    (terminal.folder / "edges.txt").write_text("# a path\n1 2\n2 3\n")
    graph = terminal.json("prepare", "--edges", "edges.txt")["graph"]
    assert (graph["nodes"], graph["edges"], graph["features"], graph["classes"]) == (3, 2, 0, 0)
    assert "no column '3'" in terminal.refusal("prepare", "--edges", "edges.txt", "--weight", "3")
