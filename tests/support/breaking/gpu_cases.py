"""Faults for N1 to N5."""

from tests.support import gpu_nodes
from tests.support.breaking.faults import alters, put
from tests.support.breaking.running import Case, Run

DAG = "gpu_nodes"
CPU = {"device": "cpu"}
CONTAINER = "/spec/containers/0"


def given_a_device_file(prefix):
    """As a runtime does that obeys the image's NVIDIA_VISIBLE_DEVICES=all."""
    volume = "{'name': dyn('gpu'), 'hostPath': dyn({'path': '/dev/null'})}"
    return alters(
        "pods",
        prefix,
        f"[JSONPatch{{op: 'add', path: '/spec/volumes/-', value: {volume}}}]",
        put(f"{CONTAINER}/volumeMounts/-", {"name": "gpu", "mountPath": "/dev/nvidia0"}),
        put(f"{CONTAINER}/env/-", {"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}),
        on=["CREATE"],
    )


def computes_after(prefix, statement):
    """The real probe, in a Python whose PyTorch has been tampered with."""
    program = f"import runpy, torch; {statement}; runpy.run_path('/probe/probe.py', run_name='__main__')"
    return alters("pods", prefix, put(f"{CONTAINER}/command", ["python3", "-c", program]), on=["CREATE"])


def without_kubelets(sandbox, namespace):
    nodes = gpu_nodes.node("never-reported", ready=None), gpu_nodes.node("not-ready", ready=False)
    return gpu_nodes.registered(sandbox, *nodes)


FLIPS_ONE_NUMBER = (
    "torch.Tensor.__matmul__ = lambda a, b: torch.mm(a, b).index_put_((torch.tensor(7),) * 2, torch.tensor(1.0), True)"
)
DOES_NOT_ADD = (
    "import torch.distributed as d; real = d.all_reduce; d.all_reduce = lambda each: real(each, d.ReduceOp.MAX)"
)

RUNS = [
    Run(
        "gpu-claimed-and-absent",
        DAG,
        [
            Case(
                "Node objects have no kubelet",
                {"N1 never-reported": "not Ready", "N1 not-ready": "not Ready.*KubeletNotReady|NodeStatusUnknown"},
                without_kubelets,
            ),
            Case(
                "the node claims a GPU and has none",
                {"N2 sandbox": "asked for 1 GPU sees none.*device files: none.*the container got no device"},
                lambda sandbox, namespace: gpu_nodes.claiming_a_gpu(sandbox),
            ),
            Case(
                "a pod without GPUs gets one",
                {"N3 sandbox": "asked for no GPU sees 1.*/dev/nvidia0.*NVIDIA_VISIBLE_DEVICES=all"},
                given_a_device_file("gpu-none"),
            ),
        ],
        alone=True,
    ),
    Run(
        "gpu-wrong-product",
        DAG,
        [
            Case(
                "one number of the product is wrong",
                {"N4 sandbox": "The matrix product on the CPU is wrong"},
                computes_after("gpu-probe", FLIPS_ONE_NUMBER),
            )
        ],
        CPU,
    ),
    Run(
        "gpu-wrong-sum",
        DAG,
        [
            Case(
                "the all-reduce does not add",
                {"N5 sandbox": "two pods on this node failed.*wrong numbers.*The sum on sandbox is wrong"},
                computes_after("gpu-rank", DOES_NOT_ADD),
            )
        ],
        CPU,
    ),
    Run(
        "gpu-no-image",
        DAG,
        [Case("the image cannot be had", {"N1 sandbox": "cannot start.*InvalidImageName"})],
        {**CPU, "image": "No/Such:Image:1"},
    ),
    Run(
        "gpu-hangs",
        DAG,
        [
            Case(
                "the product never ends",
                {"N4 sandbox": "exited with code 1.*Timeout.*in multiply"},
                computes_after("gpu-probe", "import time; torch.Tensor.__matmul__ = lambda a, b: time.sleep(999)"),
            )
        ],
        {**CPU, "timeout": 25},
    ),
]
