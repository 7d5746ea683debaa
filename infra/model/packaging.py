"""A self-contained pyfunc folder: model from code, safetensors, Parquet, and no pickle."""

import shutil
import tempfile
from importlib.metadata import version
from pathlib import Path

import mlflow.pyfunc
import pandas as pd
from mlflow.models import Model, ModelSignature
from mlflow.types.schema import AnyType, ColSpec, ParamSchema, ParamSpec, Schema

from gcn.serving import Folder
from gcn.serving.requests import LISTS, sent_as

from .. import digests

REQUIREMENTS = ("mlflow", "numpy", "pandas", "pyarrow", "scipy", "xxhash")


def save(data: Path, target: Path, description: Model, card: str) -> None:
    """Build the model at `target` from the folder that `gcn.serving.write` filled."""
    assert data.name == "model", "MLflow keeps the name, and readers look for artifacts/model"
    folder = Folder(data)
    # Bundled code shares one import path, so under a fixed name a second version would run the first's.
    library = f"gcn_{digests.library()}"
    requirements = sorted({*REQUIREMENTS, *folder.facts["requirements"]})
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
            signature=signature(folder),
            input_example=pd.DataFrame({"id": folder.index.ids[:2].to_pylist()}),
            # PyPI has no local versions, such as torch's "+cpu".
            pip_requirements=[f"{name}=={version(name).partition('+')[0]}" for name in requirements],
        )
    (target / "README.md").write_text(card, "utf-8")


def signature(folder: Folder) -> ModelSignature:
    """The model checks its input itself, so the signature only has to let it through.

    Where ids are integers, callers send them as text or as numbers. MLflow's one type for both costs twenty
    times the lookup, row by row, so those models list no input columns. Other ids are declared as text, or
    MLflow's server would read the 007 of a CSV request as 7.
    """
    optional = [
        ColSpec(AnyType(), name, required=False) for name in (*LISTS, *sent_as(folder.encoders).values())
    ]
    inputs = None if folder.facts["integer_ids"] else Schema([ColSpec("string", "id"), *optional])
    outputs = [
        ColSpec("string", "id"),
        ColSpec("string", "label"),
        ColSpec("float", "confidence"),
        *(ColSpec("float", f"p_{name}", required=False) for name in folder.classes),
    ]
    params = [ParamSpec("top_k", "integer", 0), ParamSpec("embedding", "boolean", False)]
    return ModelSignature(inputs, Schema([*outputs]), ParamSchema(params))
