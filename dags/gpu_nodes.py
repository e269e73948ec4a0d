"""The GPU nodes' Airflow DAG. docs/gpu_nodes.md lists its checks."""

from airflow.sdk import Param

from nightrig import ApplyOperator, scenario
from nightrig.operators.survey import SurveyCheckOperator, SurveyOperator
from nightrig.platforms.gpu import manifests
from nightrig.platforms.gpu.spec import DEFAULT_IMAGE, SPEC
from nightrig.platforms.gpu.survey import SURVEY
from nightrig.runtime import param_formats

PARAMS = {
    "image": Param(
        DEFAULT_IMAGE,
        type="string",
        format=param_formats.IMAGE,
        minLength=1,
        title="Image",
        description="The name of an image with python3 and a PyTorch that suits the nodes' GPUs and driver.",
    ),
    "resource": Param(
        "nvidia.com/gpu",
        type="string",
        format=param_formats.RESOURCE,
        minLength=1,
        title="GPU resource",
        description="The extended resource by which nodes offer GPUs.",
    ),
    "node_selector": Param(
        None,
        type=["null", "string", "object"],
        title="Node selector",
        description='The labels of the nodes to probe, as in {"pool": "gpu"} or "pool=gpu". Leave it empty for all.',
    ),
    "device": Param(
        "cuda",
        type="string",
        enum=["cuda", "cpu"],
        title="Device",
        description="With cpu the probes ask for no GPU, run on any node, and all-reduce over gloo.",
    ),
    "gpus": Param(
        1,
        type="integer",
        minimum=1,
        maximum=16,
        title="GPUs for each probe",
        description="How many of a node's GPUs to check, if so many are free.",
    ),
    "max_pods": Param(
        20,
        type="integer",
        minimum=1,
        maximum=500,
        title="Pods at once",
        description="The most probes that exist at one time. An all-reduce always has two.",
    ),
    "runtime_class": Param(
        None,
        type=["null", "string"],
        format=param_formats.OBJECT_NAME,
        title="Runtime class",
        description="The RuntimeClass that GPU pods need, such as nvidia. Leave it empty for the nodes' default.",
    ),
}


@scenario(
    description="Every GPU node starts a pod, isolates its GPUs, computes correctly and reaches another node.",
    schedule="0 2 * * *",
    params=PARAMS,
    **SPEC.scenario_arguments,
)
def gpu_nodes() -> None:
    """Probe every node in one task, and report each check with a result for each node."""
    probes = SurveyOperator(task_id="probes", survey=SURVEY)
    ApplyOperator(task_id="program", manifest=manifests.config_map) >> probes

    starts = SurveyCheckOperator(task_id="pod_starts", check="N1", survey=probes)
    visible = SurveyCheckOperator(task_id="sees_its_gpus", check="N2", survey=probes, after=[starts])
    SurveyCheckOperator(task_id="sees_no_gpus", check="N3", survey=probes, after=[starts])
    product = SurveyCheckOperator(task_id="matrix_product", check="N4", survey=probes, after=[visible])
    SurveyCheckOperator(task_id="all_reduce", check="N5", survey=probes, after=[product])


gpu_nodes()
