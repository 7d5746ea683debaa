import re
from base64 import b64decode
from xml.etree import ElementTree

import numpy as np
import pytest

import gcn
from infra import archives, fits
from infra.report import contents, diagnosis, document

AWKWARD = ["<script>x</script>", "![a](b)|*c*\x07"]


def reported(folder, split, classes=AWKWARD, nodes=400):
    rng, labels = np.random.default_rng(0), np.arange(nodes) % len(classes)
    features = rng.standard_normal((nodes, len(classes))) + np.eye(len(classes))[labels]
    edges = rng.integers(nodes, size=(2, 2 * nodes))
    graph = gcn.Graph.from_edges(*edges, features=features, labels=labels, classes=classes, split=split)
    snapshot, groups = gcn.save(graph, folder, "graph"), {}
    for recipe in gcn.recipes.configure(["gmnn-paper", "label-propagation"], {"epochs": 3}):
        groups[recipe.name] = [str(folder / f"{recipe.name}.zip")]
        with archives.writing(groups[recipe.name][0]) as target:
            gcn.fit(graph, recipe, 2).save(target)
    results = [fits.assess(snapshot.uri, each) for each in groups.values()]
    found = diagnosis.diagnose(snapshot.uri, groups, "gmnn-paper", results[0].metric)
    return results, found, contents.sections(results, found, snapshot.manifest()["report"])


def texts_of_pictures(page):
    pictures = (ElementTree.fromstring(b64decode(each)) for each in re.findall(r"base64,([\w+/=]+)", page))
    return [[each.text for each in picture.iter() if each.text] for picture in pictures]


def test_the_figures_agree_with_the_evaluation_and_labels_stay_text(tmp_path):
    results, found, sections = reported(tmp_path, np.repeat([1, 2, 3, 3], 100))
    accuracy, standing = results[0].test.ensemble["accuracy"], found.standings["gmnn-paper"]
    assert standing.score == pytest.approx(accuracy)
    assert standing.margin == pytest.approx(1.96 * (accuracy * (1 - accuracy) / 200) ** 0.5, rel=0.2)
    assert np.trace(found.confusion) == pytest.approx(200 * accuracy)
    assert sum(nodes * right for _, right, nodes in found.calibration) == pytest.approx(200 * accuracy)
    assert sum(nodes * right["gmnn-paper"] for _, nodes, right in found.by_degree) == pytest.approx(
        200 * accuracy
    )

    html, markdown = document.html(sections), document.markdown(sections)
    assert "&lt;script&gt;" in html
    assert "<script>" not in html + markdown
    assert "![a]" not in markdown
    pictures = texts_of_pictures(html)
    assert pictures == texts_of_pictures(markdown)
    assert len(pictures) == 7
    assert AWKWARD[0] in pictures[4]
    assert {"M-step", "E-step"} <= set(pictures[5])


def test_a_graph_with_many_classes_and_only_training_nodes_has_a_report(tmp_path):
    _, found, sections = reported(tmp_path, np.ones(400, int), [f"class {each}" for each in range(40)])
    assert found.part == "train"
    assert "others" in texts_of_pictures(document.html(sections))[1]
