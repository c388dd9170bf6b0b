"""Finding and merging kubeconfigs as kubectl does."""

import json
import subprocess
import sys

import pytest

from capacity.kube.errors import ConfigError
from capacity.kube.live import Connection, connection, discover


def write(path, *contexts, current=None, server="https://127.0.0.1:1"):
    config = {
        "current-context": current,
        "clusters": [{"name": "c", "cluster": {"server": server, "certificate-authority": "ca.crt"}}],
        "contexts": [{"name": name, "context": {"cluster": "c"}} for name in contexts],
    }
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(config))
    return str(path)


@pytest.fixture(autouse=True)
def nothing_configured(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("KUBECONFIG", raising=False)
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    monkeypatch.setattr(connection, "SERVICE_ACCOUNT", tmp_path)
    monkeypatch.chdir(tmp_path)


def test_each_source_outranks_the_one_before(tmp_path, monkeypatch):
    assert discover() is None
    (tmp_path / "token").write_text("t")
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "::1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", "1")
    assert discover() == Connection(None)
    assert discover().resolve().cluster["server"] == "https://[::1]:1"
    home = write(tmp_path / ".kube/config", "home", current="home")
    assert discover() == Connection(home, "home")
    variable = write(tmp_path / "variable", "variable", current="variable")
    monkeypatch.setenv("KUBECONFIG", variable)
    assert discover() == Connection(variable, "variable")
    flag = write(tmp_path / "flag", "one", "two", current="one")
    assert (discover("flag"), discover("flag", "two")) == (Connection(flag, "one"), Connection(flag, "two"))


def test_a_kubeconfig_variable_that_names_no_file_does_not_fall_back_to_home(tmp_path, monkeypatch):
    write(tmp_path / ".kube/config", "home", current="home")
    monkeypatch.setenv("KUBECONFIG", "missing")
    assert discover() is None


def test_in_a_list_the_first_definition_wins_and_paths_follow_their_file(tmp_path, monkeypatch):
    (tmp_path / "empty").touch()
    write(tmp_path / "a/config", "a", current="b", server="https://127.0.0.1:2")
    write(tmp_path / "b/config", "b", "c", current="c", server="https://127.0.0.1:3")
    monkeypatch.setenv("KUBECONFIG", "missing:empty::a/config:b/config")
    context = discover().resolve()
    assert context.name == "b"
    assert context.cluster == {
        "server": "https://127.0.0.1:2",
        "certificate-authority": f"{tmp_path}/a/ca.crt",
    }


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_is_read(tmp_path, encoding):
    text = "current-context: a\r\ncontexts:\r\n- name: a\r\n  context: {cluster: c}\r\n"
    text += "clusters:\r\n- name: c\r\n  cluster: {server: 'https://127.0.0.1:1'}\r\n"
    (tmp_path / "config").write_bytes(text.encode(encoding))
    assert discover("config").context == "a"


@pytest.mark.parametrize(
    ("text", "context", "words"),
    [
        pytest.param(None, None, "does not exist", id="missing"),
        pytest.param("", None, "no contexts at all", id="empty"),
        pytest.param(
            "users:\n- token: 'SECRET\n  x: [", None, r"not a valid kubeconfig \(line 3\)", id="cut"
        ),
        pytest.param("SECRET", None, "not a valid kubeconfig", id="a-bare-token"),
        pytest.param(
            "contexts: [{name: a}, {name: b}]", None, "no current context.*: a, b", id="none-current"
        ),
        pytest.param("contexts: [{name: a}]", "z", "no context named 'z'.*: a", id="unknown-context"),
        pytest.param("contexts: [{name: a}]", "a", "no cluster with a server", id="no-cluster"),
    ],
)
def test_an_unusable_kubeconfig_is_explained_without_quoting_it(tmp_path, text, context, words):
    if text is not None:
        (tmp_path / "config").write_text(text)
    with pytest.raises(ConfigError, match=words) as raised:
        discover("config", context)
    assert "SECRET" not in str(raised.value)


def test_in_cluster_never_falls_back_to_a_kubeconfig(tmp_path):
    write(tmp_path / ".kube/config", "home", current="home")
    with pytest.raises(ConfigError, match="service account"):
        Connection(None).resolve()


def test_the_heavy_client_library_is_not_imported_until_a_cluster_is_read():
    script = "import sys, capacity.kube.live; print('kubernetes' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
