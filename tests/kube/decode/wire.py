"""Objects as an API server writes them."""

import json
from pathlib import Path

from capacity.kube.decode import Decoder

RECORDINGS = Path(__file__).parents[2] / "recordings"
NOON = "2026-01-01T12:00:00Z"
NOON_SECONDS = 1767268800
MI = 2**20


def recorded(name="v1.34-static"):
    return json.loads((RECORDINGS / name / "objects.json").read_text())["items"]


def thing(kind, name="x", namespace="shop", *, metadata=None, **fields):
    known_as = {"name": name, "namespace": namespace, "uid": f"uid-{namespace}-{name}"}
    return {"kind": kind, "metadata": known_as | (metadata or {}), **fields}


def container(name="main", *, requests=None, limits=None, **fields):
    return {"name": name, "resources": {"requests": requests or {}, "limits": limits or {}}, **fields}


def pod(name="web", namespace="shop", *, cpu="100m", metadata=None, status=None, **spec):
    spec = {"containers": [container(requests={"cpu": cpu})]} | spec
    body = thing("Pod", name, namespace, metadata=metadata, spec=spec, status=status or {"phase": "Running"})
    return {"apiVersion": "v1"} | body


def decode(written, decoder=None):
    return (decoder or Decoder()).item(written["kind"], json.dumps(written).encode())
