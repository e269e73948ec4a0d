"""An example policy: least fragmentation, while keeping enough CPU beside each free GPU."""


def score(before, after, pod, typical):
    cpu_per_gpu = typical_cpu_per_gpu(typical)
    gain = waste(before, cpu_per_gpu) - waste(after, cpu_per_gpu)
    return round(gain / 80)  # Coarse, so that near ties go to the same few nodes.


def waste(node, cpu_per_gpu):
    return node.fragmentation + max(0.0, node.gpu_free - node.cpu_free / cpu_per_gpu)


def typical_cpu_per_gpu(typical):
    cpu = gpu = 1e-9
    for shape in typical:
        if shape.gpus > 0:
            cpu += shape.frequency * shape.cpu
            gpu += shape.frequency * shape.gpus * shape.milli
    return cpu / gpu
