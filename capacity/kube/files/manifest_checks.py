"""Mistakes that would make a manifest look smaller than it is. `kubectl apply` refuses them too."""

from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from typing import Any

from capacity.kube.decode import KINDS, DecodeError
from capacity.kube.files.limits import MAX_DEPTH

_SPEC_FIELDS = ("replicas", "parallelism", "initContainers", "nodeSelector", "affinity", "runtimeClassName")
_RESOURCES_FIELDS = ("requests", "limits", "claims")


def check_kind(kind: str, written: dict[str, Any]) -> None:
    """For an object that is not judged. Only Kubernetes' own API groups have no dot in their name."""
    version = str(written.get("apiVersion") or "")
    if "." in version.rpartition("/")[0] or kind in ("PodTemplate", "PersistentVolume", "Event"):
        return
    meant = _resembled(kind, KINDS)
    if meant or takes_room(written):
        where = f" in apiVersion {version[:63]!r}" if version else ""
        hint = f" Is it a {meant}?" if meant and meant != kind else ""
        raise DecodeError(f"Kubernetes has no kind {kind[:63]!r}{where}.{hint}")


def check_fields(written: dict[str, Any]) -> None:
    """For a Pod or a workload."""
    for key, value in _entries(written):
        if key == "spec" and isinstance(value, dict):
            _check_spelling(value, _SPEC_FIELDS, "A spec")
        elif key in ("containers", "initContainers") and isinstance(value, list):
            for container in value:
                if isinstance(container, dict):
                    _check_container(container)


def takes_room(written: dict[str, Any]) -> bool:
    """Whether an object of any kind describes containers, or the resources of some."""
    return any(
        (key == "containers" and isinstance(value, list))
        or (key == "resources" and isinstance(value, dict) and ("requests" in value or "limits" in value))
        for key, value in _entries(written)
    )


def _check_container(container: dict[str, Any]) -> None:
    subject = f"Container {str(container.get('name', ''))[:63]!r}"
    _check_spelling(container, ("resources",), subject)
    if misplaced := [key for key in ("requests", "limits") if key in container]:
        raise DecodeError(f"{subject} has {misplaced[0]} outside its resources.")
    resources = container.get("resources")
    if isinstance(resources, dict) and (unknown := [k for k in resources if k not in _RESOURCES_FIELDS]):
        raise DecodeError(f"{subject} has {unknown[0][:63]!r} in its resources, not requests or limits.")


def _check_spelling(fields: dict[str, Any], known: tuple[str, ...], subject: str) -> None:
    """Only near misses, since a later Kubernetes may have fields that are not known here."""
    for key in fields:
        if key not in known and (meant := _resembled(key, known)):
            raise DecodeError(f"{subject} has no field {key[:63]!r}. Is it {meant}?")


def _resembled(word: str, known: Iterable[str]) -> str | None:
    spellings = {each.lower(): each for each in known}
    found = get_close_matches(word[:63].lower(), spellings, n=1, cutoff=0.85)
    return spellings[found[0]] if found else None


def _entries(value: Any, depth: int = 0) -> Iterator[tuple[str, Any]]:
    if depth > MAX_DEPTH:
        raise DecodeError(f"It is nested more than {MAX_DEPTH} levels deep.")
    if isinstance(value, dict):
        yield from value.items()
        value = list(value.values())
    for each in value if isinstance(value, list) else ():
        yield from _entries(each, depth + 1)
