SCALE = 100


def score(before, after, pod, typical):
    return -after.gpu_free // SCALE
