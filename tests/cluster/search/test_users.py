"""Workers and the store under another user than the driver's."""

import getpass
import os
import stat
from types import SimpleNamespace

import pytest
from sklearn.model_selection import GridSearchCV

from nightrig.kube import objects
from nightrig.kube.api import kubeconfig
from nightrig.kube.ownership import Owner
from nightrig.search import SearchFailed, driver, permissions
from nightrig.search.namespace import Namespace
from tests.support import production
from tests.support.search.estimators import Witness
from tests.support.search.local import X

TIMEOUT = 600
ARBITRARY = 54321


def as_arbitrary_user(manifest):
    if context := objects.get_in(manifest, "spec", "template", "spec", "securityContext"):
        context.update(runAsUser=ARBITRARY, runAsGroup=0)
    return manifest


def reporting_its_user():
    def user_id(estimator, X, y=None):
        getpass.getuser()  # As torch does. The image's /etc/passwd lacks the user.
        return os.getuid()

    return GridSearchCV(Witness(), {"value": [1, 2]}, cv=2, scoring=user_id, error_score="raise")


def search_as_arbitrary_user(namespace, **options):
    owner = Owner("test", namespace.name, as_arbitrary_user)
    owned = Namespace(kubeconfig.open_cluster(namespace.sandbox.kubeconfig), namespace.name, owner)
    return driver.create_in(
        owned, reporting_its_user(), workers=1, requests={"cpu": "50m", "memory": "128Mi"}, **options
    )


@pytest.fixture
def root_squash(monkeypatch):
    """What a driver meets on NFS, where not even root may give a file away."""

    def refuse(*args):
        raise PermissionError

    monkeypatch.setattr(permissions.os, "chown", refuse)


@pytest.fixture
def strict_umask():
    before = os.umask(0o077)
    yield
    os.umask(before)


@pytest.fixture(scope="module")
def group_volume(namespace):
    """A volume that only its group may enter, as the fsGroup of a notebook's pod leaves it."""
    volume = namespace.shared_volume("group")
    if os.getuid() == 0:
        os.chown(volume, 0, 4242)
    volume.chmod(0o2770)
    return volume


@pytest.mark.usefixtures("root_squash", "strict_umask")
def test_workers_of_another_user_share_a_volume_with_the_driver(namespace, group_volume):
    storage = group_volume / "team/searches"
    search = search_as_arbitrary_user(namespace, storage=storage, volumes={group_volume: "group"}).fit(X)
    assert search.wait(TIMEOUT, progress=False).best_score_ == ARBITRARY
    folders = [each.stat() for each in storage.rglob("*") if each.is_dir()]
    assert {(each.st_uid, each.st_mode & stat.S_IWOTH) for each in folders} == {(os.getuid(), 0)}
    search.delete()
    assert list(storage.iterdir()) == []


def test_a_folder_that_is_closed_to_the_workers_fails_the_search_at_once(namespace, group_volume):
    (group_volume / "private").mkdir(mode=0o700)
    search = search_as_arbitrary_user(namespace, storage=group_volume / "private", volumes={group_volume: "group"})
    with pytest.raises(SearchFailed, match=f"run as user {ARBITRARY} with the groups 0.*may not write to .*private"):
        search.fit(X).wait(TIMEOUT, progress=False)
    assert len(namespace.names("pods", search)) == 1


@pytest.mark.parametrize(
    ("owner", "mount_group", "mount_mode", "user", "added"),
    [
        pytest.param((1000, 100), 0, 0o755, 1000, 0, id="the same user needs nothing"),
        pytest.param((1000, 100), 0, 0o1777, 1000, 0, id="a sticky volume protects its folders"),
        pytest.param((1000, 100), 7, 0o775, 1000, 0, id="another group may write the volume"),
        pytest.param((1000, 100), 0, 0o777, 1000, 0o070, id="a rootless cluster's open volume"),
        pytest.param((1001, 1001), 0, 0o755, 1001, 0o070, id="a rootless cluster and a private group"),
        pytest.param((65534, 65534), 0, 0o777, 1000, 0o077, id="root squash on an open volume"),
        pytest.param((65534, 65534), 0, 0o1777, 1000, 0o070, id="root squash on a sticky volume"),
        pytest.param((1000, 100), 100, 0o2775, None, 0o070, id="the cluster chooses the user"),
    ],
)
def test_a_folder_is_opened_no_further_than_needed(owner, mount_group, mount_mode, user, added):
    folder = SimpleNamespace(st_uid=owner[0], st_gid=owner[1])
    assert permissions.shared_mode(folder, SimpleNamespace(st_gid=mount_group, st_mode=mount_mode), user) == added


def test_on_openshift_a_notebooks_store_and_workers_leave_their_user_to_the_cluster(namespace):
    with production.openshift(namespace.sandbox, namespace.name):
        search = namespace.search(reporting_its_user(), workers=1).fit(X)
        assert search.wait(TIMEOUT, progress=False).best_score_ == ARBITRARY
