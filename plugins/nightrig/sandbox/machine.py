"""Check that this machine can run the sandbox, and say how to fix it if not."""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

from nightrig.errors import SetupError
from nightrig.sandbox.node import linux

_OTHER_CLUSTER = "Or use a cluster that you already have (kind and minikube will do): nightrig run --kubeconfig FILE"

# Settings that deny user namespaces: the value that does so, and the one that allows them.
_DENIALS = {
    "kernel.apparmor_restrict_unprivileged_userns": ("1", "0"),
    "kernel.unprivileged_userns_clone": ("0", "1"),
    "user.max_user_namespaces": ("0", "15000"),
}


def check(state: Path) -> None:
    """Raise a SetupError for the first problem found."""
    if problem := _wrong_system() or _missing_ids() or _denied_namespaces() or _wrong_filesystem(state):
        raise SetupError(f"the sandbox cannot start here: {problem}\n{_OTHER_CLUSTER}")


def _wrong_system() -> str | None:
    if (system := platform.system()) != "Linux":
        name = "macOS" if system == "Darwin" else system
        return f"it needs Linux, and this is {name}.\nRun nightrig in an x86-64 Debian virtual machine."
    if (processor := platform.machine()) != "x86_64":
        return f"its programs are built for x86-64, and this is {processor}.\nRun nightrig on an x86-64 machine."
    if missing := [program for program in ("apt-get", "dpkg-deb") if not shutil.which(program)]:
        return (
            f"it takes containerd from Debian's packages, and there is no {' or '.join(missing)} on PATH.\n"
            "Run nightrig on Debian, or in a Debian virtual machine."
        )
    return None


def _missing_ids() -> str | None:
    if linux.is_root():
        return None
    fixes = []
    if not all(shutil.which(program) for program in ("newuidmap", "newgidmap")):
        fixes.append("newuidmap is not installed. Run: sudo apt-get install uidmap")
    if any(linux.first_subordinate_id(table) is None for table in linux.ID_TABLES):
        first = linux.first_unassigned_id()
        span = f"{first}-{first + linux.ID_COUNT - 1}"
        fixes.append(
            f"{linux.user_name()} has no {linux.ID_COUNT} subordinate IDs in /etc/subuid and /etc/subgid. "
            f"Run: sudo usermod --add-subuids {span} --add-subgids {span} {linux.user_name()}"
        )
    return "\n".join(["without root, its pods need user IDs of their own.", *fixes]) if fixes else None


def _denied_namespaces() -> str | None:
    error = _run_trial("try-namespaces")
    return explain_denial(error, Path("/proc/sys"), os.geteuid()) if error else None


def _wrong_filesystem(state: Path) -> str | None:
    folder = next(each for each in (state, *state.parents) if os.access(each, os.F_OK))
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        return None  # Creating the state folder will say so.
    if error := _run_trial("try-overlay", str(folder)):
        return (
            f"containers need overlay mounts, and {folder} cannot hold them ({error}).\n"
            "Set NIGHTRIG_HOME to a folder on a local disk such as ext4 or XFS; in a container, that means a volume. "
            "Without root it also takes Linux 5.11 or later."
        )
    return None


def _run_trial(*job: str) -> str | None:
    """Run a job of the node's program, and return its error if it fails."""
    command = [sys.executable, "-m", f"{__package__}.node", *job]
    trial = subprocess.run(command, capture_output=True, text=True, check=False)
    return (trial.stderr.strip() or f"exit status {trial.returncode}") if trial.returncode else None


def explain_denial(error: str, sysctls: Path, user_id: int) -> str:
    """Return why namespaces are denied, and the fix."""
    for name, (denying, allowing) in _DENIALS.items():
        file = sysctls / name.replace(".", "/")
        if user_id != 0 and file.exists() and file.read_text().strip() == denying:
            return (
                f"user namespaces are denied, because {name} is {denying}.\n"
                f"Run: sudo sysctl -w {name}={allowing}   (and put that setting in /etc/sysctl.d/ to keep it)"
            )
    return (
        f"it may not create namespaces and mounts ({error}).\n"
        "In a container, start that with --privileged; otherwise look for a seccomp or AppArmor rule."
    )
