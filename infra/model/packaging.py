"""A self-contained pyfunc folder: model from code, safetensors, Parquet, and no pickle."""

import shutil
import tempfile
from importlib.metadata import version
from pathlib import Path

import mlflow.pyfunc
import pandas as pd
from mlflow.models import Model, ModelSignature
from mlflow.types.schema import AnyType, ColSpec, Schema

from .. import digests

REQUIREMENTS = ("mlflow", "numpy", "pandas", "pyarrow")


def save(data: Path, target: Path, description: Model) -> None:
    """Build the model at `target` from the folder that `gcn.serving.write` filled."""
    import pyarrow.parquet as pq

    first = next(pq.ParquetFile(data / "answers.parquet").iter_batches(2))
    answers = [ColSpec("float", name) for name in ("confidence", *first.schema.names[1:])]
    signature = ModelSignature(
        # Any type, since MLflow would refuse integer ids for a text column. The model checks them.
        Schema([ColSpec(AnyType(), "id")]),
        Schema([ColSpec("string", "id"), ColSpec("string", "label"), *answers]),
    )
    # Bundled code shares one import path, so under a fixed name a second version would run the first's.
    library = f"gcn_{digests.library()}"
    with tempfile.TemporaryDirectory() as scratch:
        bundle = Path(scratch, library)
        shutil.copytree(digests.ROOT / "gcn", bundle, ignore=shutil.ignore_patterns("__pycache__"))
        mlflow.pyfunc.save_model(
            target,
            mlflow_model=description,
            python_model=str(Path(__file__).with_name("entry.py")),
            model_config={"library": library},
            code_paths=[str(bundle)],
            artifacts={"model": str(data)},
            signature=signature,
            input_example=pd.DataFrame({"id": first["id"].to_pylist()}),
            # PyPI has no local versions, such as torch's "+cpu".
            pip_requirements=[f"{name}=={version(name).partition('+')[0]}" for name in REQUIREMENTS],
        )
