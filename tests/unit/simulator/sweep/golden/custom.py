def score(before, after, pod, typical):
    spare = after.cpu_free / 1000 + after.memory_free / 8192 + after.devices.sum() / 100 + after.idle
    return before.fragmentation - after.fragmentation - spare * pod.gpus * typical[0].frequency
