"""Airflow's simple auth manager has roles only. With this one, the user `guest` may read nothing but `tick`."""

from airflow.api_fastapi.auth.managers.simple.simple_auth_manager import SimpleAuthManager


class PerDagAuthManager(SimpleAuthManager):
    def is_authorized_dag(self, *, user, details=None, **question):
        if user.username == "guest" and details and details.id != "tick":
            return False
        return super().is_authorized_dag(user=user, details=details, **question)
