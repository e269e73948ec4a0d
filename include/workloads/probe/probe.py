"""Try a URL until the time is up, and print a line of JSON whenever the result changes. nightrig judges them."""

import base64
import errno
import http.client
import json
import signal
import socket
import ssl
import sys
import time
import urllib.parse

MAX_BODY = 1024 * 1024
CONNECT_SECONDS = 3
BLOCKED_SECONDS = 5  # A new pod or Service may have no route for a moment.
BLOCKING_ERRORS = (errno.ECONNREFUSED, errno.EHOSTUNREACH, errno.ENETUNREACH, errno.EPERM, errno.EACCES)


class TimeIsUp(Exception):
    pass


def on_alarm(*_):
    raise TimeIsUp


def attempt(request):
    url = urllib.parse.urlsplit(request["url"])
    port = url.port or (443 if url.scheme == "https" else 80)
    try:
        connection = socket.create_connection((url.hostname, port), CONNECT_SECONDS)
    except (socket.gaierror, UnicodeError) as error:
        return {"outcome": "unresolved", "detail": f"the name {url.hostname} does not resolve ({error})"}
    except OSError as error:
        is_blocked = isinstance(error, TimeoutError) or error.errno in BLOCKING_ERRORS
        return {"outcome": "unconnected" if is_blocked else "broken", "detail": f"no connection ({error})"}
    with connection:
        try:
            if request["connect_only"]:
                return {"outcome": "connected", "detail": f"a connection to {connection.getpeername()[0]}, port {port}"}
            return get(connection, url, request["verify"])
        except (OSError, ValueError, http.client.HTTPException) as error:
            return {"outcome": "broken", "detail": f"a connection, but no HTTP answer ({repr(error)[:300]})"}


def get(connection, url, verify):
    connection.settimeout(None)
    if url.scheme == "https":
        context = ssl.create_default_context()
        if not verify:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        connection = context.wrap_socket(connection, server_hostname=url.hostname)
    client = http.client.HTTPConnection(url.netloc)
    client.sock = connection
    target = urllib.parse.urlunsplit(("", "", url.path or "/", url.query, ""))
    try:
        client.request("GET", urllib.parse.quote(target, safe=bytes(range(33, 127))), headers={"Host": url.netloc})
        reply = client.getresponse()
        return {"outcome": "answered", "status": reply.status, "body": base64.b64encode(reply.read(MAX_BODY)).decode()}
    finally:
        client.close()


def readings(request):
    deadline, failing_since, is_first = time.monotonic() + request["timeout"], None, True
    while is_first or failing_since or time.monotonic() < deadline:
        began = time.monotonic()
        try:
            if not request["connect_only"]:
                signal.setitimer(signal.ITIMER_REAL, max(deadline - began, 0.01))
            reading = attempt(request)
            signal.setitimer(signal.ITIMER_REAL, 0)
        except TimeIsUp:
            if is_first or deadline - began > CONNECT_SECONDS:  # An attempt that had little time says nothing new.
                yield {"outcome": "broken", "detail": "no whole answer in time"}
            return
        is_first = False
        is_failing = request["connect_only"] and reading["outcome"] == "unconnected"
        failing_since = (failing_since or began) if is_failing else None
        if failing_since and began - failing_since >= BLOCKED_SECONDS:
            yield {**reading, "outcome": "blocked"}
            return
        yield reading
        time.sleep(0.5)


def main():
    signal.signal(signal.SIGALRM, on_alarm)
    last = None
    for reading in readings(json.loads(sys.argv[1])):
        if reading != last:
            print(json.dumps(reading), flush=True)
        last = reading
    print(json.dumps({"outcome": "end"}), flush=True)


if __name__ == "__main__":
    main()
