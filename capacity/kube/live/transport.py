"""Opens authenticated connections to one API server, which the `kubernetes` client configures."""

import base64
import contextlib
import gc
import socket
import tempfile
import urllib.parse
import urllib.request
import weakref
from functools import cache
from pathlib import Path
from typing import Any

import urllib3

from capacity.kube.errors import ConfigError
from capacity.kube.live import exec_plugin
from capacity.kube.live.kubeconfig import Context, Entry
from capacity.kube.live.tls import tls_context

CONCURRENCY = 16


class Transport:
    """A transport keeps the credentials that it was made with."""

    def __init__(self, context: Context, *, plugin_timeout: float, renew: bool = False) -> None:
        self._files = contextlib.ExitStack()
        self._sockets: weakref.WeakSet[socket.socket] = weakref.WeakSet()
        try:
            self._connect(context, self._plain_user(context, plugin_timeout, renew))
        except ConfigError:
            self._files.close()
            raise
        except OSError as error:
            self._files.close()
            raise ConfigError(
                f"Context {context.name!r} needs the file {error.filename}: {error.strerror}. "
                "Correct the path or its permissions."
            ) from None
        except (ValueError, TypeError, AttributeError):
            self._files.close()
            raise ConfigError(
                f"Context {context.name!r} has a malformed address, token or certificate. "
                "Check it with `kubectl config view`."
            ) from None

    def open(self, target: str, timeout: urllib3.Timeout) -> urllib3.BaseHTTPResponse:
        return self._pools.urlopen(
            "GET",
            self.server + target,
            headers=self._headers,
            timeout=timeout,
            retries=False,
            redirect=False,  # credentials go to the configured server only
            preload_content=False,
        )

    def redact(self, text: str) -> str:
        secret = self._headers.get("Authorization", "").partition(" ")[2]
        return text.replace(secret, "[redacted]") if secret else text

    def interrupt(self) -> None:
        """Ends every request under way, from any thread. A timeout cannot: each byte restarts it."""
        for link in list(self._sockets):
            with contextlib.suppress(OSError):
                socket.socket.shutdown(link, socket.SHUT_RDWR)

    def close(self) -> None:
        self.interrupt()
        self._pools.clear()
        self._files.close()

    def _plain_user(self, context: Context, plugin_timeout: float, renew: bool) -> Entry:
        """Returns the kubeconfig's user with its token or certificate resolved."""
        user = dict(context.user)
        plugin, provider = user.pop("exec", None), user.pop("auth-provider", None)
        if "tokenFile" in user:
            user["token"] = Path(user.pop("tokenFile")).read_text()
        if provider:
            # Renewing would use up the refresh token, in a file that is not ours to write.
            config = provider.get("config") or {}
            user.setdefault("token", config.get("id-token") or config.get("access-token") or "")
        if plugin and not user.get("token"):
            found = exec_plugin.obtain(plugin, context.cluster, timeout=plugin_timeout, renew=renew)
            user["token"] = found.token
            if found.client_key_data:
                user["client-certificate-data"] = base64.b64encode(found.client_certificate_data.encode())
                user["client-key-data"] = base64.b64encode(found.client_key_data.encode())
        user["token"] = token = str(user.get("token", "")).strip()
        if not (token.isascii() and token.isprintable()):
            raise ValueError
        return user

    def _connect(self, context: Context, user: Entry) -> None:
        # Imported late: it costs more than half a second, and most commands read no cluster.
        from kubernetes.client import Configuration
        from kubernetes.config.kube_config import KubeConfigLoader

        _freeze_modules()
        server = context.cluster["server"]
        url = urllib3.util.parse_url(server if "://" in server else f"https://{server}")._replace(auth=None)
        if url.scheme not in ("http", "https") or not url.host:
            raise ValueError
        self.server = url.url.rstrip("/")
        cluster = self._with_files(context.cluster | {"server": self.server}, "certificate-authority")
        config = {
            "clusters": [{"name": "it", "cluster": cluster}],
            "users": [{"name": "it", "user": self._with_files(user, "client-certificate", "client-key")}],
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        }
        settings = Configuration()
        KubeConfigLoader(config, active_context="it").load_and_set(settings)
        self._headers = _headers(settings.api_key.get("BearerToken"), user)
        proxy = cluster.get("proxy-url") or _ambient_proxy(url)
        # Loading the system's authorities is slow, and `kubectl proxy` and the like need none.
        tls = _tls_options(settings) if proxy or url.scheme == "https" else {}
        self._pools = urllib3.PoolManager(maxsize=CONCURRENCY, **tls)
        if proxy:
            self._pools = _proxied(proxy, self._pools.connection_pool_kw)
        self._pools.pool_classes_by_scheme = {
            scheme: _recording(pool, self._sockets)
            for scheme, pool in self._pools.pool_classes_by_scheme.items()
        }

    def _with_files(self, entry: Entry, *keys: str) -> Entry:
        """Moves inline certificates to files that last as long as this transport, not the process."""
        entry = dict(entry)
        for key in keys:
            if data := entry.pop(f"{key}-data", None):
                folder = self._files.enter_context(tempfile.TemporaryDirectory(prefix="ullage-"))
                entry[key] = f"{folder}/{key}"
                Path(entry[key]).write_bytes(base64.b64decode(data))
            elif key in entry:
                Path(entry[key]).read_bytes()  # fails here, where the file can be named
        return entry


@cache
def _freeze_modules() -> None:
    """Spares the garbage collector from walking the client's modules again and again during snapshots."""
    gc.freeze()


def _tls_options(settings: Any) -> dict[str, Any]:
    context = tls_context(
        verify=settings.verify_ssl,
        authority=settings.ssl_ca_cert,
        certificate=settings.cert_file,
        key=settings.key_file,
    )
    return {
        "ssl_context": context,
        "cert_reqs": context.verify_mode,
        "server_hostname": settings.tls_server_name or None,
    }


def _headers(authorization: str | None, user: Entry) -> urllib3.HTTPHeaderDict:
    headers = urllib3.HTTPHeaderDict(
        {"Accept": "application/json", "Accept-Encoding": "gzip", "User-Agent": "ullage"}
    )
    if authorization:
        headers["Authorization"] = authorization
    if "as" in user:
        headers["Impersonate-User"] = str(user["as"])
    if "as-uid" in user:
        headers["Impersonate-Uid"] = str(user["as-uid"])
    for group in user.get("as-groups", ()):
        headers.add("Impersonate-Group", str(group))
    return headers


def _ambient_proxy(url: urllib3.util.Url) -> str | None:
    """Reads HTTPS_PROXY and NO_PROXY as kubectl does: by scheme, with ranges, and never for loopback."""
    from requests.utils import should_bypass_proxies

    host = url.host or ""
    if host in ("localhost", "[::1]") or host.startswith("127.") or should_bypass_proxies(url.url, None):
        return None
    return urllib.request.getproxies_environment().get(url.scheme or "")


def _proxied(proxy: str, options: dict[str, Any]) -> urllib3.PoolManager:
    url = urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}")
    if url.scheme not in ("http", "https"):
        raise ConfigError(f"A {url.scheme} proxy is not supported. Use an HTTP proxy, or forward a port.")
    headers = urllib3.make_headers(proxy_basic_auth=urllib.parse.unquote(url.auth)) if url.auth else None
    return urllib3.ProxyManager(
        url._replace(auth=None).url,
        proxy_headers=headers,
        proxy_ssl_context=options["ssl_context"] if url.scheme == "https" else None,
        **options,
    )


def _recording(pool: Any, sockets: weakref.WeakSet[socket.socket]) -> Any:
    """Returns a pool class whose connections add their sockets to `sockets`."""

    class RecordingConnection(pool.ConnectionCls):
        def connect(self) -> None:
            super().connect()
            link: Any = getattr(self.sock, "socket", self.sock)  # wrapped behind an HTTPS proxy
            sockets.add(link)

    class RecordingPool(pool):
        ConnectionCls = RecordingConnection

    return RecordingPool
