"""What it takes to run a sweep's best policy on a cluster: a scheduler's configuration, or a plugin."""

from collections.abc import Callable, Sequence

from nightrig.reports.exhibits import Text
from nightrig.simulator.policies import kube_scheduler
from nightrig.simulator.sweep.policies import SweepPolicy


def advice(ranked: Sequence[SweepPolicy], lag: Callable[[str], str]) -> list[Text]:
    """Return the advice for policies, best first. `lag` says how far a label is behind the best, or "" for a tie."""
    if not ranked:
        return []
    configurations = {policy.label: kube_scheduler.configuration(policy.settings) for policy in ranked}
    best, stock = ranked[0].label, next((label for label, found in configurations.items() if found), None)
    if stock and not lag(stock):
        text = (
            f"{stock} {'ranks first' if stock == best else 'ties for first'}, and a stock kube-scheduler can "
            "run it: merge the configuration below into the file of its --config. It turns off the default scores for "
            "balance, images and spreading, which the simulator leaves out. It does not share GPUs by itself."
        )
        return [
            Text(title=f"Running {stock}", text=text),
            Text(title="KubeSchedulerConfiguration", text=configurations[stock] or "", verbatim=True),
        ]
    text = f"{best} ranks first, but it needs a scheduler plugin, which nightrig does not ship. "
    if stock:
        text += f"The best here that needs none is {stock}, {lag(stock)}."
    else:
        text += "Add the policies LeastAllocated and MostAllocated to compare it with a stock kube-scheduler."
    return [Text(title=f"Running {best}", text=text)]
