"""The only way into the node's network: a loopback port of the machine, relayed to the API server.

A socket stays in the network where it was made. The listener was made outside, and we dial from inside.
"""

import contextlib
import socket
import threading

from nightrig.sandbox.layout import API_PORT


def serve(listener: socket.socket) -> None:
    while True:
        with contextlib.suppress(ConnectionError):
            client, _ = listener.accept()
            threading.Thread(target=_relay, args=(client,), daemon=True).start()


def _relay(client: socket.socket) -> None:
    with client, socket.socket() as server, contextlib.suppress(OSError):
        server.connect(("127.0.0.1", API_PORT))
        answers = threading.Thread(target=_copy, args=(server, client), daemon=True)
        answers.start()
        _copy(client, server)
        answers.join()


def _copy(source: socket.socket, sink: socket.socket) -> None:
    with contextlib.suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while chunk := source.recv(65536):
            sink.sendall(chunk)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)
