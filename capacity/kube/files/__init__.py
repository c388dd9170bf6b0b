"""Reads the files that people already have: cluster dumps and manifests.

sources    paths, folders and archives  ->  files
documents  a file's JSON or YAML        ->  objects, one at a time
found      objects                      ->  objects with their kind
dump       those, each counted once     ->  a snapshot
"""

from capacity.kube.files.dump import Dump, read_dump
from capacity.kube.files.errors import FileError
from capacity.kube.files.manifests import Manifests, parse_manifests, read_manifests

__all__ = ["Dump", "FileError", "Manifests", "parse_manifests", "read_dump", "read_manifests"]
