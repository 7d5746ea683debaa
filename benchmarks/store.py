"""Building the normalised adjacency, beside torch_geometric, scipy, DuckDB and pandas.

    python -m benchmarks.store integers    # 20 million edges, Parquet in and out
    python -m benchmarks.store text        # the same with text ids, from CSV
    python -m benchmarks.store scale       # 200 million edges beside 20 million, by the command line

Each contender runs in a new process, after a warm-up on a small graph. Memory is the peak, summed over
that process and its children. The peers only write the adjacency, and with integer ids take them for
positions; gcnflow also digests the source, maps the ids, and writes the nodes and the data report.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import csv

from .processes import apart, measured

Build = Callable[[Path, Path], object]
ROWS_AT_ONCE = 1 << 20


def generate(path: Path, edges: int) -> None:
    """Ten edges for each node, with skewed degrees, in no helpful order."""
    rng, nodes, text = np.random.default_rng(0), edges // 10, path.suffix == ".csv"
    names = rng.permutation(nodes)
    schema = pa.schema(dict.fromkeys(["source", "target"], pa.string() if text else pa.int64()))
    plain = csv.WriteOptions(quoting_style="none")
    with csv.CSVWriter(path, schema, write_options=plain) if text else pq.ParquetWriter(path, schema) as file:
        for done in range(0, edges, ROWS_AT_ONCE):
            rows = min(ROWS_AT_ONCE, edges - done)
            ends = [pa.array(names[(rng.random(rows) ** skew * nodes).astype(int)]) for skew in (1, 3)]
            if text:
                ends = [pc.binary_join_element_wise("user", ids.cast(pa.string()), "_") for ids in ends]
            file.write_table(pa.table(ends, schema=schema))


def gcnflow() -> Build:
    from gcn.tables.building import prepare
    from infra import cluster
    from tasks.blocks import DaskWorkers

    cluster.start(["gcn.tables.building"])
    workers = DaskWorkers()
    return lambda edges, out: prepare(edges, store=out, name="graph", workers=workers)


def torch_geometric() -> Build:
    import torch
    from torch_geometric.nn.conv.gcn_conv import gcn_norm
    from torch_geometric.utils import to_undirected

    def build(edges: Path, out: Path) -> None:
        index, value = gcn_norm(to_undirected(torch.from_numpy(np.stack(_read(edges)))))
        _write(out, index[1].int().numpy(), index[0].int().numpy(), value.numpy())

    return build


def scipy() -> Build:
    from scipy.sparse import coo_array

    def build(edges: Path, out: Path) -> None:
        source, target = (ids.astype(np.int32) for ids in _read(edges))
        loops = np.arange(max(source.max(), target.max()) + 1, dtype=np.int32)
        ends = np.concatenate([source, target, loops]), np.concatenate([target, source, loops])
        matrix = coo_array((np.ones(len(ends[0]), bool), ends)).tocsr()
        del source, target, ends
        degree = np.diff(matrix.indptr)
        scale = degree.astype(np.float32) ** -0.5
        _write(out, loops.repeat(degree), matrix.indices, scale.repeat(degree) * scale[matrix.indices])

    return build


def duckdb() -> Build:
    from duckdb import execute

    query = """
        COPY (
            WITH edges AS (SELECT source::INT AS source, target::INT AS target FROM '{}'),
            loops AS (FROM range((SELECT max(greatest(source, target)) + 1 FROM edges))),
            pairs AS MATERIALIZED (
                SELECT source AS row, target AS col FROM edges UNION SELECT target, source FROM edges
                UNION SELECT range::INT, range::INT FROM loops
            ),
            scale AS MATERIALIZED (SELECT row AS node, (count(*) ^ -0.5)::FLOAT AS s FROM pairs GROUP BY row)
            SELECT row, col, a.s * b.s AS value
            FROM pairs JOIN scale a ON a.node = row JOIN scale b ON b.node = col ORDER BY row, col
        ) TO '{}/adjacency.parquet' (COMPRESSION uncompressed)
    """
    return lambda edges, out: execute(query.format(edges, out))


def pandas_and_scipy() -> Build:
    return scipy()


def _read(edges: Path) -> list[Any]:
    if edges.suffix != ".csv":
        return [column.to_numpy() for column in pq.read_table(edges).columns]
    import pandas as pd

    table = pd.read_csv(edges, engine="pyarrow")
    return np.split(pd.factorize(pd.concat([table["source"], table["target"]], ignore_index=True))[0], 2)


def _write(out: Path, row: Any, col: Any, value: Any) -> None:
    """With the encodings that the store uses, which are faster than Arrow's defaults."""
    table = pa.table({"row": row, "col": col, "value": value})
    options = {
        "use_dictionary": False,
        "compression": "none",
        "write_statistics": ["row"],
        "max_rows_per_page": 1 << 17,
    }
    pq.write_table(
        table, out / "adjacency.parquet", column_encoding={"row": "DELTA_BINARY_PACKED"}, **options
    )


def _run(contender: Callable[[], Build], edges: Path) -> tuple[float, float, float]:
    """Seconds, GB, and the sum of the entries off the diagonal, which all contenders must agree on."""
    from infra import cluster

    with tempfile.TemporaryDirectory(dir=edges.parent) as out:
        os.environ["GCNFLOW_HOME"] = out
        build = contender()
        with tempfile.TemporaryDirectory() as small:
            generate(Path(small, edges.name), 300_000)
            build(Path(small, edges.name), Path(small))
        with measured() as figures:
            build(edges, Path(out))
        cluster.close()
        total = 0.0
        for part in Path(out).rglob("*.parquet"):
            for batch in pq.ParquetFile(part).iter_batches() if "adjacency" in str(part) else ():
                total += pc.sum(batch["value"].filter(pc.not_equal(batch["row"], batch["col"]))).as_py() or 0
        return figures[0], figures[1], total


def compare(edges: Path, peers: list[Callable[[], Build]], repeats: int) -> None:
    print("| Way | Seconds | Peak GB | Time ÷ ours | Memory ÷ ours |\n|---|---|---|---|---|")
    ours = None
    for contender in gcnflow, *peers:
        seconds, memory, total = min(apart(_run, contender, edges)[0] for _ in range(repeats))
        ours = ours or (seconds, memory, total)
        assert abs(total / ours[2] - 1) < 1e-5, f"{contender.__name__} built another matrix"
        ratios = f"{seconds / ours[0]:.1f} | {memory / ours[1]:.1f}"
        print(f"| {contender.__name__} | {seconds:.2f} | {memory:.2f} | {ratios} |", flush=True)


def scale(files: list[Path]) -> None:
    """The whole command, and within it the storing alone, which leaves out the servers' start."""
    print("| Edges | Command, seconds | Storing, seconds | Peak GB |\n|---|---|---|---|")
    for edges in files:
        home = edges.parent / "home"
        command = [str(Path(sys.executable).with_name("gcnflow")), "prepare", "--edges", str(edges)]
        with measured() as figures:
            done = subprocess.run(
                command,
                env=os.environ | {"GCNFLOW_HOME": str(home)},
                capture_output=True,
                text=True,
                check=True,
            )
        storing = next(line for line in done.stderr.splitlines() if line.startswith("Storing")).split()[-2]
        print(f"| {int(edges.stem):,} | {figures[0]:.1f} | {storing} | {figures[1]:.2f} |", flush=True)
        shutil.rmtree(home)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("case", choices=["integers", "text", "scale"])
    parser.add_argument("--edges", type=int, default=20_000_000)
    parser.add_argument("--repeats", type=int, default=3, help="The best of this many runs counts.")
    parser.add_argument("--folder", type=Path, help="Where to keep the generated input for further runs.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder, suffix = arguments.folder or Path(temporary), "csv" if arguments.case == "text" else "parquet"
        sizes = [arguments.edges, 10 * arguments.edges] if arguments.case == "scale" else [arguments.edges]
        files = [folder.absolute() / f"{size}.{suffix}" for size in sizes]
        for path, size in zip(files, sizes, strict=True):
            if not path.exists():
                apart(generate, path, size)
        if arguments.case == "scale":
            scale(files)
        else:
            peers = [pandas_and_scipy] if arguments.case == "text" else [torch_geometric, scipy, duckdb]
            compare(files[0], peers, arguments.repeats)


if __name__ == "__main__":
    main()
