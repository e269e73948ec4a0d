"""The Kubeflow MPI operator, and a stand-in for its example image."""

from pathlib import Path

from nightrig.sandbox.addons import Addon, Upstream
from nightrig.sandbox.images import archive, base
from nightrig.sandbox.images.archive import Folder, Image
from nightrig.sandbox.packages import conda

_HERE = Path(__file__).parent
_HOME = "/home/mpiuser"
_SSH_PORT = 2222
_USERS = f"sshd:x:100:65534::/var/empty:/bin/false\nmpiuser:x:1000:1000::{_HOME}:/bin/sh\n"

_OPENMPI = conda.Environment(
    "openmpi", "95 MB, about 20 s", ("python=3.12", "openmpi=5.0.11", "mpi4py=4.1.2", "openssh=10.5p1")
)


def _pi_image() -> Image:
    programs = _OPENMPI.mounted / "bin"
    # conda's ssh reads its settings from its own prefix, which is shared and read-only, so these wrappers pass them.
    ssh_options = f"-o Port={_SSH_PORT} -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null"
    path = archive.search_path(programs)
    server_settings = f"Port {_SSH_PORT}\nStrictModes no\n"
    return Image(
        ("mpioperator/mpi-pi:v0.8.2-openmpi", "mpioperator/mpi-pi:openmpi"),
        files={
            "/etc/passwd": base.USERS + _USERS,
            "/etc/ssh/sshd_config": f"{server_settings}HostKey /root/.ssh/id_rsa\n",
            "/usr/bin/ssh": f'#!/bin/sh\nexec {programs}/ssh {ssh_options} "$@"\n',
            "/usr/sbin/sshd": f'#!/bin/sh\nexec {programs}/sshd -f /etc/ssh/sshd_config -o SetEnv=PATH={path} "$@"\n',
            "/var/empty": Folder(),
            _HOME: Folder(mode=0o700, owner=1000),  # As Debian 13 makes it: no other user can run the program.
            f"{_HOME}/.sshd_config": f"{server_settings}HostKey {_HOME}/.ssh/id_rsa\nPidFile {_HOME}/sshd.pid\n",
            f"{_HOME}/pi": _HERE / "image/pi.py",
        },
        programs=programs,
        variables={"PRTE_MCA_plm_ssh_agent": "/usr/bin/ssh"},
        command=("bash",),
        workdir=_HOME,
    )


ADDON = Addon(
    name="mpi-operator",
    kinds=("MPIJob.kubeflow.org",),
    module="github.com/kubeflow/mpi-operator",
    default_version="v0.8.2",
    programs={"mpi-operator": "cmd/mpi-operator"},
    build_cost="1 GB of temporary files, about 4 minutes on two cores",
    environments=(_OPENMPI,),
    images=lambda build: [build.image("mpioperator/mpi-operator", "/opt/mpi-operator"), _pi_image()],
    overlay=_HERE,
    upstream=Upstream("deploy/v2beta1/mpi-operator.yaml", image="mpioperator/mpi-operator"),
    namespace="mpi-operator",
    lease="mpi-operator",
    extra_permission=_HERE / "job-status.yaml",
    is_default=True,
    position=1,
)
