"""The deployment files, checked offline by their own tools and schemas. `.ci/run` installs those."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
from ruamel.yaml import YAML

from flows import cli
from infra import digests

pytestmark = pytest.mark.slow

FOLDER = digests.ROOT / "infra/deploy"
SCHEMAS = Path(sys.prefix, "tools/schemas")
PASSWORDS = ("POSTGRES_PASSWORD", "S3_SECRET_KEY", "PREFECT_PASSWORD", "MLFLOW_PASSWORD", "MLFLOW_SECRET_KEY")


def needed(found, what):
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed; see .ci/run")
    return found


def tool(name, *arguments, **variables):
    program = needed(shutil.which(name, path=f"{Path(sys.executable).parent}:{os.environ['PATH']}"), name)
    return subprocess.run([program, *arguments], env=os.environ | variables, capture_output=True, text=True)


def compose(passwords):
    options = ["--file", FOLDER / "compose.yaml", "--env-file", os.devnull, "--profile", "gpu"]
    return tool("docker-compose", *options, "config", "--format", "json", **dict.fromkeys(passwords, "given"))


def test_hadolint_accepts_the_dockerfile():
    linted = tool("hadolint", FOLDER / "Dockerfile")
    assert linted.returncode == 0, linted.stdout


def test_compose_publishes_on_loopback_only_and_runs_commands_that_exist():
    resolved = compose(PASSWORDS)
    assert resolved.returncode == 0, resolved.stderr
    services = json.loads(resolved.stdout)["services"].values()
    assert {port["host_ip"] for service in services for port in service.get("ports", [])} == {"127.0.0.1"}
    commands = [service["command"] for service in services if service.get("command")]
    ours = [cli.parse(command[1:]).command for command in commands if command[0] == "gcnflow"]
    assert sorted(ours) == ["serve", "worker", "worker"]


@pytest.mark.parametrize("missing", PASSWORDS)
def test_compose_has_no_default_password(missing):
    refused = compose(set(PASSWORDS) - {missing})
    assert refused.returncode != 0
    assert missing in refused.stderr


def closed(schema):
    """Kubernetes drops a misspelt field in silence."""
    if not isinstance(schema, dict):
        return schema
    extra = (
        {"additionalProperties": False} if schema.get("type") == "object" and "properties" in schema else {}
    )
    return extra | {key: closed(value) for key, value in schema.items()}


def test_the_kubernetes_manifest_meets_the_operators_schemas():
    needed(SCHEMAS.is_dir(), "dask-kubernetes")
    *dask, policy = YAML(typ="safe").load_all(FOLDER / "kubernetes.yaml")
    for resource in dask:
        [file] = SCHEMAS.glob(f"dask_kubernetes/**/crds/{resource['kind'].lower()}.yaml")
        [version] = YAML(typ="safe").load(file)["spec"]["versions"]
        assert resource["apiVersion"] == f"kubernetes.dask.org/{version['name']}"
        schema = closed(version["schema"]["openAPIV3Schema"]["properties"]["spec"])
        jsonschema.Draft4Validator(schema).validate(resource["spec"])
        [worker] = resource["spec"]["worker"]["spec"]["containers"]
        assert cli.parse(worker["args"][1:]).command == "worker"
    text = max(SCHEMAS.glob("kubernetes_validate/*/*-strict/_definitions.json")).read_text()
    definitions = json.loads(text)["$defs"]
    schema = {"$defs": definitions, "$ref": "#/$defs/io.k8s.api.networking.v1.NetworkPolicy"}
    jsonschema.Draft202012Validator(schema).validate(policy)


def test_prefect_deploys_its_file_and_the_jobs_are_valid(pipeline):
    from prefect import get_client
    from prefect.flows import load_flow_from_entrypoint
    from prefect.settings import get_current_settings

    api = get_current_settings().api
    server = {"PREFECT_API_URL": api.url, "PREFECT_API_AUTH_STRING": api.auth_string.get_secret_value()}
    for command in (
        "work-pool create gcnflow --type process",
        f"deploy --all --prefect-file '{FOLDER}/prefect.yaml'",
    ):
        done = tool("prefect", "--no-prompt", *shlex.split(command), **server)
        assert done.returncode == 0, done.stdout + done.stderr
    with get_client(sync_client=True) as client:
        deployments = client.read_deployments()
    assert len(deployments) == 2
    for deployment in deployments:
        assert deployment.global_concurrency_limit.limit == 1
        load_flow_from_entrypoint(deployment.entrypoint).validate_parameters(deployment.parameters)
