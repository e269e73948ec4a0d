"""Look for GPUs, and then multiply two matrices or take part in an all-reduce. It judges nothing.

Its argument is a JSON request. What it has found so far is in the container's termination message, so that a crash in
the driver loses none of it. `Reading` in nightrig.platforms.gpu.readings lists the fields.
"""

import contextlib
import ctypes
import datetime
import faulthandler
import json
import os
import platform
import re
import statistics
import sys
import time
import traceback
from pathlib import Path

PORT = 29500
ROUNDS = 5
PARTNER_SECONDS = 60  # For a partner that is known to be running.


def report(found, **more):
    found.update(more)
    print(json.dumps(more), flush=True)
    Path("/dev/termination-log").write_text(json.dumps(found))


def device_files():
    files = list(Path("/dev").glob("nvidia[0-9]*"))
    if Path("/dev/kfd").exists():  # AMD's. NVIDIA's GPUs can have render nodes too, and must not count twice.
        files += Path("/dev/dri").glob("renderD*")
    return sorted(map(str, files))[:32]


def ask_cuda():
    """Ask the driver itself, since an image's PyTorch may lack CUDA."""
    try:
        cuda = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return {"driver_error": "libcuda.so.1 cannot be loaded"}
    version, count, name = ctypes.c_int(), ctypes.c_int(), ctypes.c_char_p()
    cuda.cuDriverGetVersion(ctypes.byref(version))
    found = {"cuda": f"{version.value // 1000}.{version.value % 1000 // 10}" if version.value else ""}
    if code := cuda.cuInit(0) or cuda.cuDeviceGetCount(ctypes.byref(count)):
        cuda.cuGetErrorName(code, ctypes.byref(name))
        return {**found, "driver_error": f"cuInit gives {(name.value or b'an error').decode()} ({code})"}
    return {**found, "cuda_gpus": count.value}


def ask_nvml():
    """Ask the management library, which CUDA_VISIBLE_DEVICES cannot blind."""
    with contextlib.suppress(OSError, AttributeError):
        nvml = ctypes.CDLL("libnvidia-ml.so.1")
        if nvml.nvmlInit_v2() == 0:
            version, count = ctypes.create_string_buffer(80), ctypes.c_uint()
            nvml.nvmlSystemGetDriverVersion(version, ctypes.c_uint(len(version)))
            nvml.nvmlDeviceGetCount_v2(ctypes.byref(count))
            nvml.nvmlShutdown()
            return {"driver": version.value.decode(), "nvml_gpus": count.value}
    for module in ("nvidia", "amdgpu"):
        with contextlib.suppress(OSError):
            return {"driver": Path(f"/sys/module/{module}/version").read_text().strip()}
    return {}


def cpu_model():
    named = re.search(r"^model name\s*:\s*(.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return named[1] if named else platform.machine()


def multiply(torch, device, size):
    """Every entry is -1, 0 or 1 and half of the left's are 0, so even half precision gives the exact product."""
    is_gpu = device.type == "cuda"
    index = torch.arange(size, dtype=torch.int32)
    row, column, dtype = index[:, None], index[None, :], torch.float16 if is_gpu else torch.float32
    left = (((row * column + 7 * row + 3 * column) % 8191 % 3 - 1) * ((row + column) % 2)).to(dtype).to(device)
    right = ((row * column + 5 * row + 11 * column) % 8179 % 3 - 1).to(dtype).to(device)
    first = left @ right
    checksum = ((first.cpu().double() * (column % 241 + 1)).sum(1) * (index % 251 + 1)).sum().item()

    def now():
        if is_gpu:
            torch.cuda.synchronize(device)
        return time.perf_counter()

    repeats, seconds, differing = 20 if is_gpu else 1, [], 0
    end = now() + (2 if is_gpu else 0.3)
    while len(seconds) < ROUNDS or now() < end:
        start = now()
        for _ in range(repeats):
            product = left @ right
        seconds.append((now() - start) / repeats)
        differing += not torch.equal(product, first)
    # A GPU that throttles is slow most of the time. A CPU is shared, so only its best time says anything about it.
    usual = statistics.median(seconds) if is_gpu else min(seconds)
    return {
        "model": (torch.cuda.get_device_name(device) if is_gpu else cpu_model())[:80],
        "checksum": f"{checksum:.17g}",
        "differing": differing,
        "gflops": round(2 * size**3 / usual / 1e9, 2),
    }


def all_reduce(torch, device, request):
    """Rank 0 gives a pattern and rank 1 twice that pattern, so a sum that lacks either part is wrong."""
    from torch import distributed

    rank, is_gpu = request["rank"], device.type == "cuda"
    patience = datetime.timedelta(seconds=min(PARTNER_SECONDS, request["seconds"] * 0.7))
    # Rank 1's pod is created only once rank 0 has an address.
    wait = patience if rank else datetime.timedelta(seconds=request["seconds"])
    store = distributed.TCPStore(request.get("address", "localhost"), PORT, 2, rank == 0, wait)
    if is_gpu:
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if is_gpu else "gloo", store=store, rank=rank, world_size=2, timeout=patience)
    pattern = (torch.arange(request["size"]) % 1021 + 1).float().to(device)
    seconds, wrong = [], 0
    for _ in range(1 + ROUNDS):
        values = pattern * (rank + 1)
        together = torch.ones(1, device=device)
        distributed.all_reduce(together)
        together.item()  # Now both ranks are here, and the device is idle.
        start = time.perf_counter()
        distributed.all_reduce(values)
        values[0].item()
        seconds.append(time.perf_counter() - start)
        wrong += int((values != 3 * pattern).sum().item())
    # Neither may leave while the other still receives. Rank 0 holds the store, so it stays longest.
    if rank:
        store.wait(["rank 0 is done"])
        store.set("rank 1 is done", "yes")
    else:
        store.set("rank 0 is done", "yes")
        store.wait(["rank 1 is done"])
    return {
        "total": f"{values.cpu().double().sum().item():.17g}",
        "wrong": wrong,
        "bytes_per_second": 4 * request["size"] / statistics.median(seconds[1:]),
    }


def probe(request, found):
    report(found, files=device_files(), visible_devices=os.environ.get("NVIDIA_VISIBLE_DEVICES", "")[:100])
    report(found, **{**ask_nvml(), **ask_cuda()})
    if request["work"] == "look":
        return
    import torch

    report(found, torch=str(torch.__version__), runtime=torch.version.cuda or getattr(torch.version, "hip", "") or "")
    devices = [torch.device("cpu")]
    if request["gpus"]:
        # device_count() asks NVML, which also counts GPUs on which CUDA cannot start.
        report(found, torch_gpus=torch.cuda.device_count() if torch.cuda.is_available() else 0)
        if found["torch_gpus"] != request["gpus"]:  # Any further GPU is someone else's.
            return
        devices = [torch.device("cuda", each) for each in range(request["gpus"])]
    if request["work"] == "reduce":
        report(found, reduction=all_reduce(torch, devices[0], request))
        return
    for device in devices:
        report(found, products=[*found.get("products", []), multiply(torch, device, request["size"])])


def main():
    request, found, code = json.loads(sys.argv[1]), {}, 0
    faulthandler.enable()
    faulthandler.dump_traceback_later(request["seconds"], exit=True)  # It works even while a driver call hangs.
    try:
        probe(request, found)
        report(found, is_complete=True)
    except Exception as error:
        traceback.print_exc()
        report(found, error=ascii(f"{type(error).__name__}: {error}".partition("\n")[0])[1:-1][:400])
        code = 1
    sys.stderr.flush()
    os._exit(code)  # An orderly exit can wait for ever for a broken GPU or a lost partner.


if __name__ == "__main__":
    main()
