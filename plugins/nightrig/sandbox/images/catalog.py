"""The images that every sandbox holds."""

from nightrig.sandbox.images import stock_python
from nightrig.sandbox.images.archive import Image
from nightrig.sandbox.node import programs

PAUSE_NAME = "registry.k8s.io/pause:3.10"


def always_held() -> list[Image]:
    return [
        Image(
            (PAUSE_NAME,),
            files={"/pause": programs.RUNTIME.path / "usr/bin/catatonit"},
            entrypoint=("/pause", "-P"),
            user="65535:65535",
        ),
        Image(tuple(f"busybox:{tag}" for tag in ("1.37", "1.36", "latest", "stable")), command=("sh",)),
        stock_python.image(),
    ]
