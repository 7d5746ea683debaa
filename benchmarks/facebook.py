"""The Facebook page graph (Rozemberczki et al. 2021) from its tables, beside a plain torch_geometric GCN.

    python -m benchmarks.facebook FOLDER

FOLDER holds facebook_edges.csv, facebook_target.csv and facebook.json. The JSON becomes a list column of the
node table, and the rest is `gcnflow run` with its defaults. The peer gets the same split.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch_geometric.nn.models import GCN

import gcn


def plain_gcn(graph: gcn.Graph, words: list[list[int]], seed: int) -> float:
    """Test accuracy at the best validation epoch, with the JSON's features alone, as is usual."""
    torch.manual_seed(seed)
    data = graph.to_pyg()
    x = torch.zeros(len(words), 1 + max(map(max, words)))
    for node, own in enumerate(words):
        x[node, own] = 1
    x = x.to_sparse_csr()
    model = GCN(x.shape[1], 64, 2, graph.num_classes, dropout=0.5, cached=True)
    optimiser, best = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4), (0.0, 0.0)
    for _ in range(200):
        optimiser.zero_grad()
        logits = model.train()(x, data.edge_index)
        torch.nn.functional.cross_entropy(logits[data.train_mask], data.y[data.train_mask]).backward()
        optimiser.step()
        with torch.no_grad():
            right = (model.eval()(x, data.edge_index).argmax(1) == data.y).float()
        scores = right[data.val_mask].mean().item(), right[data.test_mask].mean().item()
        best = scores if scores[0] > best[0] else best
    return best[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    nodes = pd.read_csv(arguments.folder / "facebook_target.csv", keep_default_na=False).sort_values("id")
    words = json.loads((arguments.folder / "facebook.json").read_text())
    nodes["words"] = [words[str(node)] for node in nodes["id"]]
    with tempfile.TemporaryDirectory() as folder:
        nodes.to_parquet(table := f"{folder}/nodes.parquet", index=False)
        command = [str(Path(sys.executable).with_name("gcnflow")), "run", "--name", "facebook", "--json"]
        command += ["--edges", str(arguments.folder / "facebook_edges.csv"), "--nodes", table]
        command += ["--label", "page_type", "--seeds", str(arguments.seeds)]
        outcome = json.loads(subprocess.check_output(command))
    print("| Model | Test accuracy, % |\n|---|---|")
    for result in outcome["results"]:
        print(f"| {result['recipe']} | {100 * result['test_accuracy_mean']:.1f} |")
    registered = outcome["registered"]
    print(f"| registered: {registered['recipe']} | {100 * registered['test_accuracy']:.1f} |", flush=True)
    graph = gcn.load(outcome["graph"]["uri"])
    peer = np.mean([plain_gcn(graph, list(nodes["words"]), seed) for seed in range(arguments.seeds)])
    print(f"| plain torch_geometric GCN | {100 * peer:.1f} |")


if __name__ == "__main__":
    main()
