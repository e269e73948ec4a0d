"""A real single-node Kubernetes on this machine, with real operators as add-ons."""

from nightrig.sandbox.addons.registry import AddonRequest, addons_serving, parse_addon
from nightrig.sandbox.cluster import Sandbox

__all__ = ["AddonRequest", "Sandbox", "addons_serving", "parse_addon"]
