"""The rules for proxies and impersonation that need no server. No test here opens a connection."""

import json
import os

import pytest

from nightrig.errors import SetupError
from nightrig.kube.api import kubeconfig
from nightrig.kube.api.endpoint import proxy_from_environment


@pytest.fixture(autouse=True)
def _no_proxy_variables(monkeypatch):
    for name in [each for each in os.environ if each.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.mark.parametrize(
    ("no_proxy", "exempt", "proxied"),
    [
        ("", ["localhost:6443", "127.8.0.1", "[::1]:6443", "[::ffff:127.0.0.1]"], ["a.test", "a.localhost"]),
        ("a.test", ["a.test", "b.a.test:6443", "A.TEST"], ["ba.test", "a.test.b"]),
        (".a.test", ["b.a.test"], ["a.test"]),
        ("*.A.test", ["c.b.a.test"], ["a.test"]),
        ("a.test:443", ["a.test", "b.a.test:443"], ["a.test:6443"]),
        (" a.test , 10.96.0.0/12,", ["10.96.0.1", "10.111.255.255:6443"], ["10.112.0.1", "[fd00::1]", "b.test"]),
        ("fd00::/8", ["[fd00::1]:6443"], ["[fe00::1]", "10.0.0.1"]),
        ("fd00::1,[fd00::2]:6443", ["[fd00:0::1]", "[fd00::2]:6443"], ["[fd00::2]"]),
        ("10.0.0.1:6443,10.0.0.2", ["10.0.0.1:6443", "10.0.0.2:1"], ["10.0.0.1"]),
        ("10.*,10.0.0.0/33,:443,https://a.test,.0.1", [], ["10.0.0.1", "a.test"]),
        ("a.test,*", ["b.test", "10.0.0.1"], []),
    ],
)
def test_no_proxy_is_read_as_in_go(monkeypatch, no_proxy, exempt, proxied):
    monkeypatch.setenv("HTTPS_PROXY", "proxy.test")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    chosen = {host: proxy_from_environment(f"https://{host}") for host in exempt + proxied}
    assert chosen == dict.fromkeys(exempt) | dict.fromkeys(proxied, "http://proxy.test:80")


def test_an_http_server_takes_only_http_proxy(monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "secure.test:1")
    assert proxy_from_environment("http://a.test") is None
    monkeypatch.setenv("http_proxy", "socks5://me:p@ss@[fd00::1]")
    assert proxy_from_environment("http://a.test") == "socks5://me:p%40ss@[fd00::1]:1080"


@pytest.mark.parametrize(
    ("cluster", "user", "message"),
    [
        ({"proxy-url": "ftp://me:hunter22@proxy.test"}, {}, "proxy-url is not a proxy's URL"),
        ({"proxy-url": "http://me:hunter22/x@proxy.test"}, {}, "percent-encoded"),
        ({"proxy-url": "http://me:22#hunter22@proxy.test"}, {}, "percent-encoded"),
        ({"proxy-url": "http://me:[hunter22@proxy.test"}, {}, "percent-encoded"),
        ({"proxy-url": "http://me:hunter22@"}, {}, "proxy-url is not a proxy's URL"),
        ({"server": "https://a.test"}, {}, "HTTPS_PROXY is not a proxy's URL"),
        ({}, {"as-groups": ["admins"]}, "but no `as`"),
        ({}, {"as": "jane", "as-groups": "admins"}, "as-groups must hold a list"),
        ({}, {"as": "jane", "as-uid": 7}, "as-uid has a value that is not one line of text"),
        ({}, {"as": "jane\nhunter22"}, "as has a value that is not one line of text"),
        ({}, {"as": "jane", "as-user-extra": ["a"]}, "as-user-extra must map"),
    ],
)
def test_a_bad_setting_is_refused_without_being_quoted(tmp_path, monkeypatch, cluster, user, message):
    monkeypatch.setenv("HTTPS_PROXY", "socks4://me:hunter22@proxy.test")
    config = {
        "clusters": [{"name": "a", "cluster": {"server": "https://127.0.0.1:1", **cluster}}],
        "users": [{"name": "a", "user": {"token": "hunter22", **user}}],
        "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
        "current-context": "a",
    }
    (tmp_path / "config").write_text(json.dumps(config))
    with pytest.raises(SetupError, match=f"config cannot be used: .*{message}") as refusal:
        kubeconfig.open_cluster(tmp_path / "config").client.connect()
    assert "hunter22" not in str(refusal.value)
