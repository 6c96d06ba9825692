"""Turns the flags that the training commands share into plain values."""

from argparse import Namespace
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from mdat import machine
from mdat.paper.trials import Plan

if TYPE_CHECKING:
    from mdat.paper.settings import S


def start(args: Namespace, uses_torch: bool = True) -> Plan:
    """The plan that the flags state. Also sets this process up for speed."""
    flags = vars(args)
    gpu, first = flags.get("gpu"), flags.get("seed", 0)
    device = machine.choose_device(gpu) if uses_torch or gpu is not None else "cpu"
    machine.tune_process()
    given = {name: flags[name] for name in ("out", "data", "sample", "dev_only") if name in flags}
    return Plan(range(first, first + flags.get("trials", 1)), device=device, **given)


def overridden(settings: "S", flags: Mapping[str, Any], plan: Plan) -> "S":
    """A script's settings, with each flag in place of the value that it is named after."""
    flags = {**flags, "dense_adam": True} if plan.device.type != "cpu" else flags
    return replace(settings, **{name: flags[name] for name in vars(settings) if name in flags})
