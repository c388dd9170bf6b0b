"""Runs a kubeconfig's credential plugin, unattended.

The `kubernetes` client would let it prompt, wait for it for ever, and only log its failure.
"""

import base64
import contextlib
import json
import os
import signal
import subprocess
import time
from datetime import datetime
from pathlib import Path

import msgspec

from capacity.kube.errors import ConfigError, CredentialsError
from capacity.kube.live.kubeconfig import Entry
from capacity.kube.live.wire import one_line

RENEW_BEFORE_SECONDS = 60
_CLUSTER_KEYS = (
    "server",
    "tls-server-name",
    "insecure-skip-tls-verify",
    "certificate-authority-data",
    "proxy-url",
)
_UNATTENDED = (
    "Sign in with that program yourself, or use credentials that need nobody, such as a service account's."
)


class _Variable(msgspec.Struct):
    name: str
    value: str = ""


class _Plugin(msgspec.Struct, rename="camel"):
    command: str
    api_version: str
    args: list[str] | None = None
    env: list[_Variable] | None = None
    install_hint: str | None = None
    provide_cluster_info: bool | None = None


class Credential(msgspec.Struct, rename="camel"):
    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""
    expiration_timestamp: datetime | None = None

    def __repr__(self) -> str:
        return "Credential(...)"

    @property
    def is_fresh(self) -> bool:
        expiry = self.expiration_timestamp
        return expiry is None or expiry.timestamp() - RENEW_BEFORE_SECONDS > time.time()


class _Output(msgspec.Struct):
    status: Credential


# Plugins can take seconds, so a credential serves later snapshots until it expires or is rejected.
_credentials: dict[str, Credential] = {}


def obtain(config: object, cluster: Entry, *, timeout: float, renew: bool) -> Credential:
    try:
        plugin = msgspec.convert(config, _Plugin)
    except msgspec.ValidationError as error:
        raise ConfigError(f"The kubeconfig's `exec` entry is not valid: {error}. Correct it.") from None
    key = repr((plugin, cluster["server"]))
    if renew or key not in _credentials or not _credentials[key].is_fresh:
        _credentials.pop(key, None)
        _credentials[key] = _parse(plugin, _run(plugin, cluster, timeout))
    return _credentials[key]


def _run(plugin: _Plugin, cluster: Entry, timeout: float) -> bytes:
    spec = {"interactive": False} | (
        {"cluster": _cluster_info(cluster)} if plugin.provide_cluster_info else {}
    )
    info = json.dumps({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}, default=str)
    env = os.environ | {item.name: item.value for item in plugin.env or ()} | {"KUBERNETES_EXEC_INFO": info}
    name = f"The credential plugin {plugin.command}"
    try:
        process = subprocess.Popen(
            [plugin.command, *(plugin.args or ())],
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,  # no terminal to prompt on, and its children can be ended with it
        )
    except OSError as error:
        hint = one_line(plugin.install_hint or "Install it where Ullage runs, and put it on PATH.")
        raise CredentialsError(f"{name} cannot be run: {error.strerror}. {hint}") from None
    with process:
        try:
            output, complaint = process.communicate(timeout=timeout)
        except BaseException as error:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            if not isinstance(error, subprocess.TimeoutExpired):
                raise
            raise CredentialsError(
                f"{name} did not finish within {timeout:.0f} s{_quoted(error.stderr)}. "
                f"It may be waiting for a sign-in. {_UNATTENDED}"
            ) from None
    if process.returncode:
        raise CredentialsError(
            f"{name} failed with status {process.returncode}{_quoted(complaint)}. {_UNATTENDED}"
        )
    return output


def _parse(plugin: _Plugin, output: bytes) -> Credential:
    with contextlib.suppress(msgspec.DecodeError, UnicodeError):
        credential = msgspec.json.decode(output, type=_Output).status
        if credential.token or (credential.client_certificate_data and credential.client_key_data):
            return credential
    raise CredentialsError(
        f"The credential plugin {plugin.command} printed no ExecCredential with a token or a certificate. "
        "Check that kubectl works with this context."
    )


def _cluster_info(cluster: Entry) -> Entry:
    info = {key: cluster[key] for key in _CLUSTER_KEYS if key in cluster}
    if "certificate-authority" in cluster:
        authority = Path(cluster["certificate-authority"]).read_bytes()
        info.setdefault("certificate-authority-data", base64.b64encode(authority).decode())
    for extension in cluster.get("extensions") or ():
        if extension.get("name") == "client.authentication.k8s.io/exec":
            info["config"] = extension.get("extension")
    return info


def _quoted(complaint: bytes | None) -> str:
    text = one_line((complaint or b"").decode(errors="replace")[-500:])
    return f' and said "{text}"' if text else ""
