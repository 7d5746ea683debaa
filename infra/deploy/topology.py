"""The services of compose.yaml as plain processes on 127.0.0.1, for trying them out and for the tests.

    python -m infra.deploy.topology

It needs PostgreSQL's server, SeaweedFS's `weed`, and the extras s3 and server. Passwords, keys and ports are
new each time, every service has a folder of its own, and all of it is removed at the end.
"""

import os
import re
import secrets
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from gcn.errors import InputError

from .. import child, orchestration
from ..faults import Fault

_WEED_PORTS = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
_PATIENCE = 300


class Topology:
    """`environment` is what a client needs, and `running` has the services by name."""

    def __init__(self, root: Path) -> None:
        self.root, self.running = root, dict[str, child.Child]()
        self.ports = _free_ports(["postgres", "prefect", "mlflow", "scheduler", *_WEED_PORTS])
        self.secrets = {name: secrets.token_hex(16) for name in ("postgres", "s3", "prefect", "mlflow")}
        url = {name: f"127.0.0.1:{port}" for name, port in self.ports.items()}
        self._s3 = {
            "AWS_ENDPOINT_URL": f"http://{url['s3.port']}",
            "AWS_ACCESS_KEY_ID": "gcnflow",
            "AWS_SECRET_ACCESS_KEY": self.secrets["s3"],
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        self._dask = {"DASK_SCHEDULER_ADDRESS": f"tls://{url['scheduler']}", **_tls(self.folder("tls"))}
        self.environment = self._s3 | self._dask
        self.environment |= {
            "GCNFLOW_STORE": "s3://gcnflow/store",
            "PREFECT_API_URL": f"http://{url['prefect']}/api",
            "PREFECT_API_AUTH_STRING": f"admin:{self.secrets['prefect']}",
            "MLFLOW_TRACKING_URI": f"http://{url['mlflow']}",
            "MLFLOW_TRACKING_USERNAME": "admin",
            "MLFLOW_TRACKING_PASSWORD": self.secrets["mlflow"],
        }

    def folder(self, name: str) -> Path:
        (self.root / name).mkdir(mode=0o700, exist_ok=True)
        return self.root / name

    def start_all(self) -> None:
        """With no GPU on this machine, the GPU worker is a CPU worker that advertises one."""
        self.start("s3")
        self.start("scheduler")
        self._create_databases()
        for name in ("prefect", "mlflow", "cpu-worker", "gpu-worker"):
            self.start(name)
        self._create_bucket()
        self.wait_for("prefect")
        self.start("prefect-worker")
        self.wait_for("mlflow")
        for name in ("cpu-worker", "gpu-worker", "prefect-worker"):
            self.wait_for(name)

    def start(self, name: str) -> None:
        command, variables = self._service(name)
        folder = self.folder(name)
        homes = {"GCNFLOW_HOME": folder / "workspace", "PREFECT_HOME": folder / "prefect", "TMPDIR": folder}
        variables |= {variable: str(path) for variable, path in homes.items()}
        self.running[name] = child.guarded(name, command, variables, folder)

    def wait_for(self, name: str) -> None:
        if name in self.ports:
            self.running[name].wait_for_port(self.ports[name], _PATIENCE)
        else:
            _until(name, lambda: re.search("is ready|Ctrl-C", self.running[name].log.read_text()))

    def stop(self, name: str) -> None:
        self.running.pop(name).stop(child.GUARD_PATIENCE)

    def _service(self, name: str) -> tuple[list[str], dict[str, str]]:
        python, port = [sys.executable, "-P", "-m"], self.ports.get(name)
        gcnflow = str(Path(sys.executable).with_name("gcnflow"))
        database = f"gcnflow:{self.secrets['postgres']}@127.0.0.1:{self.ports['postgres']}/{name}"
        match name:
            case "postgres":
                options = f"-D data -h 127.0.0.1 -p {port} -c unix_socket_directories= -c fsync=off"
                return _postgres("postgres", *options.split()), {}
            case "s3":
                options = (
                    "server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -s3 -s3.port.iceberg=0 "
                    "-master.telemetry=false -master.volumeSizeLimitMB=256 -volume.max=100 "
                    "-volume.minFreeSpace=0 -volume.preStopSeconds=0 "
                    "-filer.localSocket=filer.sock -s3.localSocket=s3.sock"
                )
                ports = [f"-{each}={self.ports[each]}" for each in _WEED_PORTS]
                return [_program("weed", "Install SeaweedFS."), *options.split(), *ports], dict(self._s3)
            case "prefect":
                return [*python, *f"prefect server start --host 127.0.0.1 --port {port}".split()], {
                    "PREFECT_SERVER_DATABASE_CONNECTION_URL": f"postgresql+asyncpg://{database}",
                    "PREFECT_SERVER_API_AUTH_STRING": self.environment["PREFECT_API_AUTH_STRING"],
                    "PREFECT_API_URL": self.environment["PREFECT_API_URL"],
                    "PREFECT_UI_STATIC_DIRECTORY": str(self.folder(name) / "ui"),
                    **orchestration.SERVER_SETTINGS,
                }
            case "mlflow":
                options = f"mlflow server --host 127.0.0.1 --port {port} --workers 1 --app-name basic-auth"
                return [*python, *options.split()], self._s3 | {
                    "MLFLOW_BACKEND_STORE_URI": f"postgresql+psycopg://{database}",
                    "MLFLOW_ARTIFACTS_DESTINATION": "s3://gcnflow/mlflow",
                    "MLFLOW_AUTH_CONFIG_PATH": str(Path(__file__).with_name("mlflow_users.ini")),
                    "MLFLOW_AUTH_ADMIN_PASSWORD": self.secrets["mlflow"],
                    "MLFLOW_FLASK_SERVER_SECRET_KEY": secrets.token_hex(16),
                    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
                }
            case "scheduler":
                options = f"--host 127.0.0.1 --port {port} --protocol tls --dashboard-address 127.0.0.1:0"
                return [*python, "dask", "scheduler", "--no-dashboard", *options.split()], dict(self._dask)
            case "prefect-worker":
                return [gcnflow, "serve"], dict(self.environment)
            case _:
                options = "--resource GPU=1" if name == "gpu-worker" else "--processes 1"
                return [gcnflow, "worker", "--name", name, *options.split()], self._s3 | self._dask

    def _create_databases(self) -> None:
        import psycopg

        folder = self.folder("postgres")
        (folder / "password").write_text(self.secrets["postgres"])
        if os.geteuid() == 0:
            for path in (folder, folder / "password"):
                shutil.chown(path, "postgres")
        options = "-D data -U gcnflow --pwfile=password --auth=scram-sha-256 --no-sync -E UTF8 --locale=C"
        subprocess.run(
            _postgres("initdb", *options.split()), cwd=folder, check=True, stdout=subprocess.DEVNULL
        )
        self.start("postgres")
        address = (
            f"postgresql://gcnflow:{self.secrets['postgres']}@127.0.0.1:{self.ports['postgres']}/postgres"
        )
        _until("postgres", lambda: psycopg.connect(address).execute("select 1"))
        with psycopg.connect(address, autocommit=True) as connection:
            connection.execute("create database prefect")
            connection.execute("create database mlflow")

    def _create_bucket(self) -> None:
        import fsspec

        self.running["s3"].wait_for_port(self.ports["s3.port"], _PATIENCE)
        address, region = self._s3["AWS_ENDPOINT_URL"], {"region_name": self._s3["AWS_DEFAULT_REGION"]}
        s3 = fsspec.filesystem(
            "s3", key="gcnflow", secret=self.secrets["s3"], endpoint_url=address, client_kwargs=region
        )
        _until(
            "s3",
            lambda: s3.makedirs("gcnflow", exist_ok=True) or s3.pipe_file("gcnflow/ready", b"ready") or True,
        )


@contextmanager
def topology() -> Iterator[Topology]:
    with tempfile.TemporaryDirectory(prefix="gcnflow-", ignore_cleanup_errors=True) as root:
        Path(root).chmod(0o711)  # PostgreSQL runs as another user where this one is root.
        services = Topology(Path(root))
        try:
            services.start_all()
            yield services
        except Fault as error:
            logs = (
                f"--- {each.log.name}\n{each.log.read_text()[-2000:]}" for each in services.running.values()
            )
            raise Fault("\n".join([str(error), *logs])) from None
        finally:
            with ThreadPoolExecutor(len(services.running) + 1) as pool:
                pool.map(services.stop, list(services.running))


def _until(name: str, is_ready: Callable[[], object]) -> None:
    deadline, cause = time.monotonic() + _PATIENCE, None
    while time.monotonic() < deadline:
        try:
            if is_ready():
                return
        except Exception as error:
            cause = error
        time.sleep(0.2)
    raise Fault(f"{name} did not start. {cause or ''}")


def _free_ports(names: list[str]) -> dict[str, int]:
    """Below the range that the system gives to outgoing connections, so that they stay free."""
    ports: list[int] = []
    while len(ports) < len(names):
        with (
            suppress(OSError),
            socket.create_server(("127.0.0.1", port := 20_000 + secrets.randbelow(10_000))),
        ):
            ports += [port] * (port not in ports)
    return dict(zip(names, ports, strict=True))


def _tls(folder: Path) -> dict[str, str]:
    """Dask's settings for a new self-signed certificate, which every party both shows and trusts."""
    from distributed import Security

    made, prefix = Security.temporary(), "DASK_DISTRIBUTED__COMM__"
    (certificate := folder / "certificate.pem").write_text(made.tls_client_cert)
    (key := folder / "key.pem").write_text(made.tls_client_key)
    settings = {f"{prefix}REQUIRE_ENCRYPTION": "True", f"{prefix}TLS__CA_FILE": str(certificate)}
    for role in ("CLIENT", "SCHEDULER", "WORKER"):
        settings |= {f"{prefix}TLS__{role}__CERT": str(certificate), f"{prefix}TLS__{role}__KEY": str(key)}
    return settings


def _postgres(name: str, *arguments: str) -> list[str]:
    """Debian keeps these programs off the PATH, and they refuse to run as root."""
    debian = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    program = str(debian[-1]) if debian else _program(name, "Install PostgreSQL's server.")
    user = ["setpriv", "--reuid=postgres", "--regid=postgres", "--clear-groups"] if os.geteuid() == 0 else []
    return [*user, program, *arguments]


def _program(name: str, advice: str) -> str:
    if found := shutil.which(name, path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"):
        return found
    raise InputError(f"`{name}` is not on the PATH. {advice}")


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt), topology() as services:
            settings = services.folder("client") / "environment.sh"
            settings.write_text(
                "".join(f"export {k}={shlex.quote(v)}\n" for k, v in services.environment.items())
            )
            print(f"Ready. Logs are under {services.root}, and Ctrl-C removes it all. In another shell:")
            print(f"source {settings}", flush=True)
            signal.pause()
    except (InputError, Fault) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
