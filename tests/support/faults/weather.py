"""A proxy that draws its faults by lot, for whole runs."""

import collections
import random
import secrets
import threading
import time

from tests.support.proxy import Proxy

_BURST_SECONDS = (0.5, 3)
_ANY = {"429": 1, "5xx burst": 1, "expired token": 1, "dropped connection": 2}
# The share of requests that meet a fault, and the weight of each kind. Most requests are lists.
_ODDS = {
    "watch": (0.4, {**_ANY, "cut watch": 4, "stalled watch": 1, "emptied watch cache": 2}),
    "list": (0.03, {**_ANY, "cut reply": 2}),
    "write": (0.3, {**_ANY, "lost reply": 6}),
}
_AS_FAULT = {
    "429": 429,
    "expired token": 401,
    "dropped connection": "drop",
    "cut watch": "cut",
    "cut reply": "cut",
    "stalled watch": "stall",
    "lost reply": "lose",
    "emptied watch cache": "expire",  # What a restart of the API server does to a watch.
}


class Weather(Proxy):
    """Its kubeconfig names a token file. Once a token has expired, only the new one in that file is accepted."""

    def __init__(self, upstream, seed, folder, without=()):
        super().__init__(upstream)
        self._without = without
        self.injected = collections.Counter()
        self._lots = {group: random.Random(f"{seed} {group}") for group in _ODDS}
        self._lock = threading.Lock()
        self._burst_ends, self._burst_status = 0, 503
        self._token_file = folder / "token"
        self._renew_token()
        self.kubeconfig = self.write_kubeconfig(folder / "kubeconfig", {"tokenFile": str(self._token_file)})

    def fault_for(self, verb, headers):
        with self._lock:
            if time.monotonic() < self._burst_ends:
                return self._burst_status
            if headers.get("Authorization") != f"Bearer {self._token}":
                return 401
            group = verb if verb in _ODDS else "write"
            lot, (share, weights) = self._lots[group], _ODDS[group]
            if lot.random() >= share:
                return None
            (kind,) = lot.choices(list(weights), list(weights.values()))
            if kind in self._without:
                return None
            self.injected[kind] += 1
            if kind == "expired token":
                self._renew_token()
            if kind == "5xx burst":
                self._burst_ends = time.monotonic() + lot.uniform(*_BURST_SECONDS)
                self._burst_status = lot.choice((500, 502, 503, 504))
            return _AS_FAULT.get(kind, self._burst_status)

    def _renew_token(self):
        self._token = secrets.token_hex(16)
        draft = self._token_file.with_suffix(".new")
        draft.write_text(self._token)
        draft.replace(self._token_file)
