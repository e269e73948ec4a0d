"""A running Airflow, through its REST API."""

import time
from urllib.parse import quote

import httpx

PATIENCE = 900


def eventually(probe, what, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not (answer := probe()):
        assert time.monotonic() < deadline, f"after {seconds} s, still waiting for {what}"
        time.sleep(2)
    return answer


def answers(address):
    try:
        return httpx.get(address, trust_env=False).status_code < 500
    except httpx.TransportError:
        return False


class Airflow:
    def __init__(self, address, password, user="admin"):
        self.address, self.user, self.password = address, user, password
        limits = httpx.Limits(max_keepalive_connections=0)  # The server may be restarted between two requests.
        self.http = httpx.Client(base_url=address, timeout=120, trust_env=False, limits=limits)
        reply = self.http.post("/auth/token", json={"username": user, "password": password})
        self.http.headers["Authorization"] = f"Bearer {reply.raise_for_status().json()['access_token']}"

    def api(self, method, path, **options):
        reply = self.http.request(method, f"/api/v2{path}", **options)
        assert reply.is_success, reply.text
        return reply.json()

    def await_dags(self, *dag_ids):
        def parsed():
            assert self.api("GET", "/importErrors")["import_errors"] == []
            return set(dag_ids) <= {each["dag_id"] for each in self.api("GET", "/dags")["dags"]}

        eventually(parsed, f"Airflow to read {dag_ids}")

    def switch(self, dag_id, *, on):
        self.await_dags(dag_id)
        self.api("PATCH", f"/dags/{dag_id}", json={"is_paused": not on})

    def trigger(self, dag_id, **conf):
        self.switch(dag_id, on=True)
        return self.api("POST", f"/dags/{dag_id}/dagRuns", json={"logical_date": None, "conf": conf})["dag_run_id"]

    def runs(self, dag_id, **filters):
        return self.api("GET", f"/dags/{dag_id}/dagRuns", params={"order_by": "id", **filters})["dag_runs"]

    def of_run(self, dag_id, run_id, path="", method="GET", **options):
        return self.api(method, f"/dags/{dag_id}/dagRuns/{quote(run_id, safe='')}{path}", **options)

    def outcome(self, dag_id, run_id, seconds=PATIENCE):
        def ended():
            state = self.of_run(dag_id, run_id)["state"]
            return state in ("success", "failed") and state

        return eventually(ended, f"the end of {dag_id} {run_id}", seconds)

    def tasks(self, dag_id, run_id):
        return self.of_run(dag_id, run_id, "/taskInstances", params={"limit": 100})["task_instances"]

    def report(self, dag_id, run_id):
        return self.http.get("/nightrig/report", params={"dag_id": dag_id, "run_id": run_id})
