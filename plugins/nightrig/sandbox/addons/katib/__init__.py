"""Katib: its controller, db-manager, metrics collector and Go suggestion service, on PostgreSQL."""

from dataclasses import replace
from pathlib import Path

from nightrig.kube.api.kinds import Kind
from nightrig.sandbox.addons import Addon, Build, Sample, Upstream
from nightrig.sandbox.images import base, pytorch
from nightrig.sandbox.images.archive import Folder, Image
from nightrig.sandbox.packages import conda

_HERE = Path(__file__).parent

_POSTGRES = conda.Environment("postgresql", "40 MB, about 10 s", ("postgresql=14.23",))
OPTUNA = conda.Environment(
    "optuna",
    "140 MB, about 1 minute",
    ("python=3.12", "pip", "optuna=4.8.0", "grpcio=1.80.0", "protobuf=6.33.5", "numpy=2.2"),
    wheels=(
        "kubeflow-katib==0.19.0",  # For the protocol's message classes.
        # With later releases of scikit-learn and NumPy, scikit-optimize's GBRT fails.
        *("scikit-optimize==0.10.2", "scikit-learn==1.5.2", "scipy==1.15.3", "joblib==1.4.2", "threadpoolctl==3.6.0"),
    ),
)

_SUGGESTION_USER = "1000:1000"  # In the image and not in katib-config, so that a cluster may choose another.

# Upstream's name for the image of each program.
_IMAGE_NAMES = {
    "katib-controller": "katib-controller",
    "katib-db-manager": "katib-db-manager",
    "file-metricscollector": "file-metrics-collector",
    "goptuna-suggestion": "suggestion-goptuna",
}


def _images(build: Build) -> list[Image]:
    programs = [
        replace(
            build.image(f"ghcr.io/kubeflow/katib/{name}", f"/app/{program}"),
            entrypoint=(f"./{program}",),
            workdir="/app",
            user=_SUGGESTION_USER if name.startswith("suggestion") else "",
        )
        for program, name in _IMAGE_NAMES.items()
    ]
    postgres = Image(
        ("localhost/nightrig/postgres:14",),
        files={
            "/etc/passwd": f"{base.USERS}postgres:x:1000:1000::/var/lib/postgresql:/bin/sh\n",
            "/var/lib/postgresql": Folder(owner=1000),
            "/start-postgres": _HERE / "image/start-postgres.sh",
        },
        programs=_POSTGRES.mounted / "bin",
        entrypoint=("/start-postgres",),
        user="1000:1000",
    )
    services = [_service("suggestion-optuna", "suggestion"), _service("earlystopping-medianstop", "medianstop")]
    return [*programs, postgres, *services, pytorch.trial_image()]


def _service(name: str, module: str) -> Image:
    return Image(
        (f"localhost/nightrig/{name}:1",),
        files={f"/app/services/{each.name}": each for each in (_HERE / "image/services").glob("*.py")},
        programs=OPTUNA.mounted / "bin",
        variables={"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"},
        entrypoint=("python3", "-m", f"services.{module}"),
        user=_SUGGESTION_USER,
        workdir="/app",
    )


ADDON = Addon(
    name="katib",
    kinds=("Experiment.kubeflow.org", "Suggestion.kubeflow.org", "Trial.kubeflow.org"),
    module="github.com/kubeflow/katib",
    default_version="v0.19.0",
    programs={
        "katib-controller": "cmd/katib-controller/v1beta1",
        "katib-db-manager": "cmd/db-manager/v1beta1",
        "file-metricscollector": "cmd/metricscollector/v1beta1/file-metricscollector",
        "goptuna-suggestion": "cmd/suggestion/goptuna/v1beta1",
    },
    build_cost="2 GB of temporary files, about 4 minutes on two cores",
    environments=(_POSTGRES, OPTUNA, pytorch.ENVIRONMENT),
    images=_images,
    overlay=_HERE,
    upstream=Upstream(
        "manifests/v1beta1/installs/katib-standalone-postgres", image="ghcr.io/kubeflow/katib/katib-controller"
    ),
    namespace="kubeflow",
    sample=Sample(Kind("kubeflow.org/v1beta1", "Experiment", "experiments"), {}, namespace="kubeflow"),
    certificate_secret="katib-webhook-cert",
    slow_service="katib-db-manager:6789",
    unused_deployments=("katib-ui",),
    is_default=True,
    position=2,
)
