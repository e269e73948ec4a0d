"""The keys that seal credentials in XCom. They are Airflow Variables, which every worker can read."""

import hashlib
import hmac
import secrets

from airflow.sdk import Variable

_NAME = "nightrig_secret_key"
_DESCRIPTION = "nightrig encrypts credentials in XCom with it. Delete it only while no scenario runs."


def find(run_key: str, key_id: str) -> str:
    """Return a run's key for a `Sealer`: the one with this id or else the latest. A lost one is empty."""
    master = Variable.get(f"{_NAME}_{key_id}" if key_id else _NAME, default="")
    if not (master or key_id):
        master = _create()
    return master and f"{_id_of(master)}:{hmac.digest(master.encode(), run_key.encode(), 'sha256').hex()}"


def _create() -> str:
    """Store a new key under its id too. Two tasks may both create one, and only one can stay the latest."""
    master = secrets.token_hex(32)
    for name in (f"{_NAME}_{_id_of(master)}", _NAME):
        Variable.set(name, master, _DESCRIPTION)
    return master


def _id_of(master: str) -> str:
    return hashlib.sha256(master.encode()).hexdigest()[:8]
