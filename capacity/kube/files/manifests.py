"""Reads manifests: what someone is about to apply."""

from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from capacity.accounting.objects import Object, Workload
from capacity.accounting.snapshot import POD, WORKLOAD_KINDS
from capacity.kube.decode import DecodeError, Decoder, loose
from capacity.kube.decode.claim import BETA_CLASS_ANNOTATION
from capacity.kube.files.errors import FileError
from capacity.kube.files.found import Found
from capacity.kube.files.limits import MAX_DEPTH, MAX_MANIFEST
from capacity.kube.files.reading import FileReading
from capacity.kube.files.skipped import Skipped
from capacity.kube.files.sources import Source, sources
from capacity.textfiles import decompressed

_CONTAINER_FIELDS = ("name", "resources", "restartPolicy", "ports")
_decode = msgspec.json.Decoder(dict[str, Any], float_hook=str).decode


class Manifests(Struct, frozen=True, kw_only=True):
    """Objects in the order written. A namespace is empty where the manifest gives none."""

    workloads: list[Workload]  # each has a template; a Pod is of kind `Pod` and wants 1
    others: list[Object]  # claims, quotas, limit ranges, namespaces, runtime classes and nodes
    skipped: dict[str, int]  # the other kinds
    # `workloads` and `others` as a JSON List that reads back the same and is safe to send elsewhere.
    as_json: bytes


def read_manifests(paths: Sequence[str]) -> Manifests:
    """Files, folders, or `-` for standard input."""
    return _read(source for path in dict.fromkeys(paths) for source in sources(path))


def parse_manifests(text: bytes, name: str = "The manifest") -> Manifests:
    return _read([Source(name, PurePosixPath("-"), decompressed(iter([text]), name), is_named=True)])


def _read(files: Iterable[Source]) -> Manifests:
    """Unlike in a dump, one malformed object refuses all: an answer about the rest would mislead."""
    decoder, skipped = Decoder(), Skipped()
    workloads: list[Workload] = []
    others: list[Object] = []
    kept: list[msgspec.Raw] = []
    for source in files:
        for found in FileReading(source, MAX_MANIFEST, if_empty="Give a Pod or a workload, as YAML or JSON."):
            if not isinstance(found, Found):
                continue
            if not found.is_read or found.kind == "Event":
                skipped.add(found.kind)
                continue
            try:
                written = _without_private_parts(found)
                if found.kind in (POD, *WORKLOAD_KINDS):
                    workloads.append(decoder.manifest(found.kind, found.json))
                elif isinstance(item := decoder.item(found.kind, found.json), Object):
                    others.append(
                        item if written["metadata"].get("namespace") else replace(item, namespace="")
                    )
            except DecodeError as error:
                raise FileError(f"{source.name}, line {found.line}: {error} Correct the manifest.") from None
            kept.append(msgspec.Raw(msgspec.json.encode(written)))
    as_json = msgspec.json.encode({"apiVersion": "v1", "kind": "List", "items": kept})
    return Manifests(workloads=workloads, others=others, skipped=skipped.counts(), as_json=as_json)


def _without_private_parts(found: Found) -> dict[str, Any]:
    if len(found.json) > loose.MAX_SIZE:
        raise DecodeError(f"This {found.kind} is larger than an API server accepts.")
    try:
        written = _decode(found.json)
    except (msgspec.MsgspecError, UnicodeError, RecursionError):
        raise DecodeError(f"This {found.kind} is not an object, or holds text that is not Unicode.") from None
    if found.kind != "Namespace":  # any of its annotations can put it under a ClusterResourceQuota
        _prune(written)
    return written | {"kind": found.kind}


def _prune(value: Any, depth: int = 0) -> None:
    """Drops the fields of containers, and the annotations, that are never read."""
    if depth > MAX_DEPTH:
        raise DecodeError(f"It is nested more than {MAX_DEPTH} levels deep.")
    if isinstance(value, list):
        for each in value:
            _prune(each, depth + 1)
    elif isinstance(value, dict):
        for key, each in value.items():
            if key.lower().endswith("containers") and isinstance(each, list):
                value[key] = [_only(container, _CONTAINER_FIELDS) for container in each]
            elif key == "metadata" and isinstance(each, dict) and "annotations" in each:
                each["annotations"] = _only(each["annotations"], (BETA_CLASS_ANNOTATION,))
            else:
                _prune(each, depth + 1)


def _only(mapping: Any, keys: tuple[str, ...]) -> Any:
    return {key: mapping[key] for key in keys if key in mapping} if isinstance(mapping, dict) else mapping
