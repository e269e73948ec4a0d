"""What people commonly do with the official busybox image works in the sandbox's stand-in."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import clusters

SERVERS = """
mkdir -p /tmp/www/cgi-bin && cd /tmp/www && echo hello >index.html
script() { printf '#!/bin/sh\\necho; %s\\n' "$2" >cgi-bin/$1; chmod +x cgi-bin/$1; }
script silent 'sleep 600'
script steady 'for i in $(seq 12); do echo $i; sleep 0.5; done'
script echo 'echo "$HTTP_X_NAME"; cat'
exec httpd -f -p 8080
"""
URL = "http://localhost:8080"
# By name: a script, and all that it prints.
CASES = {
    "wget -T": (f"wget -q -T 30 -O - {URL}", "hello"),
    "wget --timeout": (f"wget -qO- {URL} --timeout=30 --tries=1", "hello"),
    "wget -T among other flags": (f"wget -qT30 -nv --spider {URL}; echo $?", "0"),
    "wget -T under timeout": (f"timeout 60 wget -T 30 -qO- {URL}", "hello"),
    "wget -T on a silent server": (f"wget -qT 1 -O- {URL}/cgi-bin/silent; echo $?", "wget: download timed out\n1"),
    "wget -T on a long download": (f"wget -qT 4 -O- {URL}/cgi-bin/steady | tail -n 1", "12"),
    "wget -T on a closed port": ("wget -qT 5 http://127.0.0.1:1 2>/dev/null; echo $?", "1"),
    "wget posts": (f"wget -qO- -T 30 --header 'X-Name: a b' --post-data '-T 5' {URL}/cgi-bin/echo", "a b\n-T 5"),
    "nc -z": ("nc -z localhost 8080; echo $?; nc -z -w 2 localhost 1; echo $?", "0\n1"),
    "nc -zv": ("nc -zvw30 127.0.0.1 8080", "127.0.0.1 8080 open"),
    "nc as a client": ("printf 'GET / HTTP/1.0\\r\\n\\r\\n' | nc -w 30 localhost 8080 | tail -n 1", "hello"),
    "nc -lk": (
        "nc -lk -p 9000 -e echo hi >&- 2>&- & until nc -z localhost 9000; do sleep 0.1; done; nc localhost 9000",
        "hi",
    ),
    "nc -u": (
        "nc -lu -p 9001 >/tmp/udp 2>&- & until [ -s /tmp/udp ]; do echo hi | nc -u -w1 127.0.0.1 9001; done; "
        "head -n 1 /tmp/udp",
        "hi",
    ),
    "nslookup": ("nslookup -type=a kubernetes.default.svc.cluster.local | grep -c 10.96.0.1$", "1"),
    "timeout": ("timeout 1 sleep infinity 2>&-; echo $?", "143"),
    "sh is not bash": ("sh -c 'words=(a b)' 2>&- || echo refused", "refused"),
    "a user with no passwd entry": ("id -u; id -g; whoami 2>&- || echo nameless", "54321\n0\nnameless"),
    "users and groups": ("id -u www-data; id -u nobody; grep -c ^nobody: /etc/group", "33\n65534\n1"),
    "temporary files": ("touch $(mktemp) /var/tmp/a && echo written", "written"),
    "printenv": ("A=b printenv A", "b"),
    "nohup, nice and flock": ("nohup nice flock /tmp/lock echo ran </dev/null", "ran"),
    "split and comm": ("cd $(mktemp -d); seq 2 | split -l 1; comm -3 xaa xab | wc -l", "2"),
    "pgrep -P": ("sh -c 'sleep 9 & pgrep -P $$ | grep -cx $!; kill $!'; pgrep -P 99999; echo $?", "1\n1"),
    "pgrep": ("pgrep -x httpd | head -n 1; pgrep -f 'no su[c]h'; echo $?", "1\n1"),
    "pkill": ("sleep 987 & until pkill -9 -f '^sleep 987'; do :; done; wait $! 2>&-; echo $?", "137"),
    "a command of the static build": ("echo q | ed && echo ran", "ran"),
}


@pytest.fixture(scope="module")
def outputs(sandbox):
    spec = {"securityContext": {"runAsUser": 54321}, "terminationGracePeriodSeconds": 0}
    with clusters.new_namespace(sandbox) as namespace, ThreadPoolExecutor(4) as pool:
        pod = ["box", "-n", namespace]
        overrides = f"--overrides={json.dumps({'spec': spec})}"
        sandbox.kubectl("run", *pod, "--image=busybox:1.37", overrides, "--", "sh", "-c", SERVERS)
        sandbox.kubectl("wait", "pod", *pod, "--for=condition=Ready", "--timeout=180s")

        def run(script):
            return sandbox.kubectl("exec", *pod, "--", "timeout", "90", "sh", "-c", f"exec 2>&1; {script}; true")

        run(f"until wget -qO- {URL}; do sleep 0.1; done")
        futures = {name: pool.submit(run, script) for name, (script, _) in CASES.items()}
        pool.shutdown()
        yield futures


@pytest.mark.parametrize("name", CASES)
def test_it_does_what_the_original_does(outputs, name):
    assert outputs[name].result().strip() == CASES[name][1]
