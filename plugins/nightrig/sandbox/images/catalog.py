"""The images that every sandbox holds."""

from nightrig.sandbox.images import base, stock_python
from nightrig.sandbox.images.archive import Files, Folder, Image
from nightrig.sandbox.node import programs

PAUSE_NAME = "registry.k8s.io/pause:3.10"

# The users and folders of the official busybox image that people rely on.
_BUSYBOX_FILES: Files = {
    "/etc/passwd": f"{base.USERS}daemon:x:1:1::/usr/sbin:/bin/false\nwww-data:x:33:33::/var/www:/bin/false\n",
    "/etc/group": "root:x:0:\ndaemon:x:1:\nwww-data:x:33:\nusers:x:100:\nnobody:x:65534:\nnogroup:x:65534:\n",
    "/var/www": Folder(),
}


def always_held() -> list[Image]:
    return [
        Image(
            (PAUSE_NAME,),
            files={"/pause": programs.RUNTIME.path / "usr/bin/catatonit"},
            entrypoint=("/pause", "-P"),
            user="65535:65535",
        ),
        Image(
            tuple(f"busybox:{tag}" for tag in ("1.37", "1.36", "latest", "stable")),
            files=_BUSYBOX_FILES,
            command=("sh",),
        ),
        stock_python.image(),
    ]
