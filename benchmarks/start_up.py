"""The whole pipeline from a new workspace, beside an empty Prefect flow on a new temporary server.

    python -m benchmarks.start_up [--repeats 3]

Set GCNFLOW_MIRROR, or the time includes Cora's download.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

import infra  # noqa: F401  (turns telemetry off, for both sides)

GCNFLOW = str(Path(sys.executable).with_name("gcnflow"))
RUN = [GCNFLOW, "run", "cora", "--model", "gcn-paper", "--model", "gmnn-paper", "--seeds", "10"]
EMPTY_FLOW = [sys.executable, "-c", "from prefect import flow\n@flow\ndef empty(): pass\nempty()"]
SERVERS = ("PREFECT_API_URL", "MLFLOW_TRACKING_URI", "DASK_SCHEDULER_ADDRESS", "GCNFLOW_STORE")
PEER = "empty Prefect flow"


def seconds(command: list[str], folder: str, **variables: str) -> float:
    environment = {name: value for name, value in os.environ.items() if name not in SERVERS}
    environment |= {"GCNFLOW_HOME": folder, "PREFECT_HOME": folder, **variables}
    started = time.perf_counter()
    finished = subprocess.run(command, env=environment, cwd=folder, capture_output=True, text=True)
    if finished.returncode:
        sys.exit(finished.stderr)
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    times = defaultdict(list)
    for _ in range(parser.parse_args().repeats):
        with (
            tempfile.TemporaryDirectory() as peer,
            tempfile.TemporaryDirectory() as first,
            tempfile.TemporaryDirectory() as second,
        ):
            kernels = str(Path(first, "kernels"))
            times[PEER].append(seconds(EMPTY_FLOW, peer))
            times["run, new workspace, no compiled kernels"].append(
                seconds(RUN, first, NUMBA_CACHE_DIR=kernels)
            )
            times["run, new workspace"].append(seconds(RUN, second, NUMBA_CACHE_DIR=kernels))
            times["run again, nothing changed"].append(seconds(RUN, second, NUMBA_CACHE_DIR=kernels))
            times["gcnflow --help"].append(seconds([GCNFLOW, "--help"], second))
    for name, values in times.items():
        ratio = median(values) / median(times[PEER])
        print(f"{name:42}{median(values):6.2f} s ({min(values):.2f} to {max(values):.2f}){ratio:7.2f}×")


if __name__ == "__main__":
    main()
