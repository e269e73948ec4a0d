"""Give the workers access to a fit's folder on a shared volume, whichever user they run as.

The folder holds pickles, so it is opened no further than the workers need, or than the volume's root already is.
"""

import contextlib
import os
import stat
from collections.abc import Iterable
from pathlib import Path

from nightrig.search.pod.folder import CLAIMS, FAILURES, INPUTS, RESULTS, Folder, job_folder

_TRAVERSE = stat.S_IXGRP | stat.S_IXOTH
_READ = stat.S_IRGRP | stat.S_IROTH
_USER_IN_PLACE_OF_ROOT = 1000


def worker_user() -> int:
    """Return the user for workers that share a volume with the driver: the driver's own, unless that is root."""
    return (os.getuid() if hasattr(os, "getuid") else 0) or _USER_IN_PLACE_OF_ROOT


def write_inputs(fit: Folder, inputs: bytes) -> None:
    """Create the fit's folder, with inputs that the workers can reach and read."""
    path = Path(fit.path)
    new_parents = {path.parent, *(each for each in path.parents if not each.exists())}
    fit.write(INPUTS, inputs)
    for parent in new_parents:  # The driver's umask may be 077.
        _add_mode(parent, _TRAVERSE)
    _add_mode(path / INPUTS, _READ)


def create_folders(fit: Folder, resumes: int, mount: Path, user: int | None) -> None:
    """Create the folders that a Job's workers write to. They run as `user`; None if the cluster chooses the user."""
    path, own = Path(fit.path), Path(job_folder(fit, resumes).path)
    # If the workers made the subfolders, a driver with another user could not delete them.
    for folder in (path, path / RESULTS, own, own / CLAIMS, own / FAILURES):
        folder.mkdir(exist_ok=True)
        if user is not None:
            with contextlib.suppress(OSError):  # Only root may, and not on an NFS export with root_squash.
                os.chown(folder, user, -1)
        _add_mode(folder, shared_mode(folder.stat(), mount.stat(), user))


def shared_mode(folder: os.stat_result, mount: os.stat_result, user: int | None) -> int:
    """Return the permission bits to add to a folder."""
    # Whoever may write in the volume's root can replace our folder anyway, unless the sticky bit is set.
    open_to = 0 if mount.st_mode & stat.S_ISVTX else mount.st_mode
    if user != folder.st_uid:  # An NFS server may ignore a pod's groups, so the group alone is not always enough.
        return stat.S_IRWXG | (stat.S_IRWXO if open_to & stat.S_IWOTH else 0)
    # In a user namespace, as on a rootless cluster, the same number is another user, whose group 0 is the driver's.
    is_private_group = folder.st_gid == folder.st_uid
    group_has_access = open_to & stat.S_IWOTH or (open_to & stat.S_IWGRP and mount.st_gid == folder.st_gid)
    return stat.S_IRWXG if is_private_group or group_has_access else 0


def supplemental_groups(mounts: Iterable[Path], fit: Path | None, user: int | None) -> list[int]:
    """Return the groups that the workers need in order to read the volumes, and to reach and write the fit's folder."""
    needs = dict.fromkeys(mounts, stat.S_IXOTH)
    if fit:
        needs |= {each: stat.S_IXOTH for each in fit.parents if any(map(each.is_relative_to, needs))}
        needs[fit] = stat.S_IRWXO
    groups = set()
    for path, bits in needs.items():
        with contextlib.suppress(OSError):  # A volume may be for the workers alone.
            found = path.stat()
            if found.st_uid != user and found.st_mode & bits != bits:
                groups.add(found.st_gid)
    return sorted(groups)


def _add_mode(path: Path, bits: int) -> None:
    mode = stat.S_IMODE(path.stat().st_mode)
    if mode | bits != mode:
        # SMB and FUSE volumes have fixed modes. A worker reports one that is too strict.
        with contextlib.suppress(OSError):
            path.chmod(mode | bits)
