"""Reads the kubelet's `cpu_manager_state`."""

from pathlib import Path

import msgspec

from capacity.accounting.cpu_sets import parse_cpu_set
from capacity.accounting.node_report import Checkpoint
from capacity.kube.podresources.errors import KubeletError

_MAX_BYTES = 4 << 20


class _State(msgspec.Struct, rename="camel"):
    policy_name: str = ""
    default_cpu_set: str = ""
    entries: dict[str, dict[str, str] | str] | None = None
    data: str = ""  # from 1.37: the same fields again as JSON, and the copy that the kubelet goes by


def read_checkpoint(path: Path) -> Checkpoint:
    try:
        with path.open("rb") as file:
            return _parse(file.read(_MAX_BYTES))
    except OSError as error:
        raise KubeletError(
            f"Cannot read the checkpoint {path}: {error.strerror}. It is `cpu_manager_state` in the "
            "kubelet's folder, and only root may read it. Mount that folder, or leave out --checkpoint."
        ) from error
    except (ValueError, RecursionError) as error:
        raise KubeletError(
            f"{path} is not a kubelet's `cpu_manager_state`: {error}. "
            "Name that file, or leave out --checkpoint."
        ) from error


def _parse(raw: bytes) -> Checkpoint:
    state = msgspec.json.decode(raw, type=_State)
    if state.data and (inner := msgspec.json.decode(state.data, type=_State)).policy_name:
        state = inner
    if state.policy_name not in ("static", "none"):
        raise ValueError("its `policyName` is neither `static` nor `none`")
    entries = {}
    for uid, containers in sorted((state.entries or {}).items()):
        if isinstance(containers, str):
            raise ValueError("it has the old layout, which names no pods")
        entries[uid] = {name: parse_cpu_set(ids) for name, ids in sorted(containers.items())}
    return Checkpoint(state.policy_name, parse_cpu_set(state.default_cpu_set), entries)
