"""Checks that fail when FAILING names them. B depends on K, and N on nothing. It needs no cluster."""

import os

from nightrig import VerifyOperator, scenario


def works(name):
    return name not in os.environ.get("FAILING", "").split(",")


@scenario(checks={"K": "A known bug", "B": "It is blocked", "N": "A new outage"}, cluster=False, schedule="@daily")
def outages():
    first, second, _ = (VerifyOperator(task_id=each, check=each, verify=works, args={"name": each}) for each in "KBN")
    first >> second


outages()
