"""The official client copies a kubeconfig's keys into temporary files, and a task's process never exits in order."""

import base64
from pathlib import Path

from kubernetes.config.kube_config import FileOrData

from nightrig.compat import kubernetes_files


def copy_of_a_key():
    return Path(FileOrData({"key-data": base64.b64encode(b"the key").decode()}, "key").as_file())


def test_our_copies_go_at_once_and_those_of_other_users_of_the_client_stay():
    theirs = copy_of_a_key()
    with kubernetes_files.removed_afterwards():
        ours = copy_of_a_key()
        assert ours.read_text() == "the key"
    assert not ours.exists()
    assert copy_of_a_key() == theirs
    assert theirs.exists()
