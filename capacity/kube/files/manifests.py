"""Reads manifests: what someone is about to apply."""

from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from capacity.accounting.objects import Object, Workload
from capacity.accounting.snapshot import POD, WORKLOAD_KINDS
from capacity.kube.decode import DecodeError, Decoder
from capacity.kube.files.errors import FileError
from capacity.kube.files.found import Found
from capacity.kube.files.limits import MAX_MANIFEST
from capacity.kube.files.reading import FileReading
from capacity.kube.files.skipped import Skipped
from capacity.kube.files.sources import Source, sources
from capacity.textfiles import decompressed


class Manifests(Struct, frozen=True, kw_only=True):
    """Objects in the order written. A namespace is empty where the manifest gives none."""

    workloads: list[Workload]  # each has a template; a Pod is of kind `Pod` and wants 1
    others: list[Object]  # claims, quotas, limit ranges, namespaces, runtime classes and nodes
    skipped: dict[str, int]  # the other kinds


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
    for source in files:
        for found in FileReading(source, MAX_MANIFEST, if_empty="Give a Pod or a workload, as YAML or JSON."):
            if not isinstance(found, Found):
                continue
            try:
                if not found.is_read or found.kind == "Event":
                    skipped.add(found.kind)
                elif found.kind in (POD, *WORKLOAD_KINDS):
                    workloads.append(decoder.manifest(found.kind, found.json))
                elif isinstance(item := decoder.item(found.kind, found.json), Object):
                    others.append(item if _names_namespace(found.json) else replace(item, namespace=""))
            except DecodeError as error:
                raise FileError(f"{source.name}, line {found.line}: {error} Correct the manifest.") from None
    return Manifests(workloads=workloads, others=others, skipped=skipped.counts())


class _Metadata(Struct):
    namespace: object = None


class _Placed(Struct):
    metadata: _Metadata


def _names_namespace(json: bytes) -> bool:
    return msgspec.json.decode(json, type=_Placed).metadata.namespace not in (None, "")
