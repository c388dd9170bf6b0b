"""Accounts with few rights, against real RBAC."""

import pytest

from capacity.kube import errors
from tests.kube.live.helpers import account, blink, gone, listing, look, messages, names, rule, wait_for_right

RBAC = "/apis/rbac.authorization.k8s.io/v1"


@pytest.fixture
def spaces(bare_lab):
    """Three namespaces with a pod each."""
    made = [bare_lab.namespace() for _ in range(3)]
    for namespace in made:
        bare_lab.create_pod(namespace, "pod")
    return made


def covered(snapshot):
    assert {pod.namespace for pod in listing(snapshot).items} <= listing(snapshot).namespaces
    return listing(snapshot).namespaces


def grant_everywhere(lab, kubeconfig, rules):
    name = f"{kubeconfig.stem}-more"
    lab.post(f"{RBAC}/clusterroles", {"metadata": {"name": name}, "rules": rules})
    binding = {
        "metadata": {"name": name},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": name},
        "subjects": [{"kind": "ServiceAccount", "name": kubeconfig.stem, "namespace": "default"}],
    }
    lab.post(f"{RBAC}/clusterrolebindings", binding)


def test_a_tenant_gets_the_namespace_of_their_context(bare_lab, spaces):
    mine = spaces[0]
    snapshot = look(account(bare_lab, [rule("*")], namespaces=[mine], context_namespace=mine))
    assert (covered(snapshot), names(snapshot, mine), names(snapshot, "", "Namespace")) == (
        {mine},
        ["pod"],
        [mine],
    )
    assert (listing(snapshot, "ResourceQuota").namespaces, listing(snapshot, "Node")) == ({mine}, None)
    assert f"Only some namespaces are read ({mine})" in messages(snapshot)
    assert "may not list nodes" in messages(snapshot)
    assert "clusterresourcequotas" not in messages(snapshot)


def test_given_namespaces_are_replayed_and_a_forbidden_one_is_reported(bare_lab, spaces):
    kubeconfig = account(bare_lab, [rule("*")], namespaces=spaces[:2])
    first = look(kubeconfig, namespaces=spaces)
    assert covered(first) == set(spaces[:2])
    assert [notice.namespace for notice in first.notices if notice.namespace] == [spaces[2]]
    for namespace, name in zip(spaces, "abc", strict=True):
        blink(bare_lab, namespace, name)
    second = look(kubeconfig, first, namespaces=spaces)
    assert (second.coverage, gone(second)) == ("replayed", ["a", "b"])
    assert look(kubeconfig, second, namespaces=spaces).mode == "replay"


def test_given_namespaces_limit_an_administrator_too(bare_lab, spaces):
    snapshot = look(bare_lab.kubeconfig, namespaces=spaces[:1])
    assert (covered(snapshot), names(snapshot, "", "Namespace")) == ({spaces[0]}, spaces[:1])


@pytest.mark.slow
def test_namespaces_are_found_by_listing_and_a_deleted_one_loses_its_pods(bare_lab, spaces):
    kubeconfig = account(bare_lab, [rule("pods")], namespaces=spaces[:2])
    grant_everywhere(bare_lab, kubeconfig, [rule("namespaces")])
    wait_for_right(bare_lab, kubeconfig, "", True, "namespaces")
    first = look(kubeconfig)
    assert covered(first) == set(spaces[:2])

    deleted = spaces[1]  # as the namespace controller would
    bare_lab.delete_pod(deleted, "pod")
    bare_lab.delete(f"{RBAC}/namespaces/{deleted}/rolebindings/{kubeconfig.stem}")
    namespace = bare_lab.delete(f"/api/v1/namespaces/{deleted}")
    bare_lab.request(
        "PUT", f"/api/v1/namespaces/{deleted}/finalize", namespace | {"spec": {"finalizers": []}}
    )
    wait_for_right(bare_lab, kubeconfig, deleted, False)
    second = look(kubeconfig, first)
    assert (listing(second).is_complete, covered(second), names(second, deleted)) == (
        True,
        set(spaces[:2]),
        [],
    )
    assert second.coverage == "sampled"
    assert look(kubeconfig, second).coverage == "replayed"


def test_a_lost_right_does_not_look_like_deleted_pods(bare_lab, spaces):
    kubeconfig = account(bare_lab, [rule("pods")], namespaces=spaces[:2])
    snapshot = look(kubeconfig, namespaces=spaces[:2])
    bare_lab.delete(f"{RBAC}/namespaces/{spaces[1]}/rolebindings/{kubeconfig.stem}")
    wait_for_right(bare_lab, kubeconfig, spaces[1], False)
    for _ in range(2):
        snapshot = look(kubeconfig, snapshot, namespaces=spaces[:2])
        assert (covered(snapshot), snapshot.coverage) == ({spaces[0]}, "sampled")
        assert "keep their last known state" in messages(snapshot)


def test_an_account_that_may_not_watch_is_sampled(bare_lab, spaces):
    kubeconfig = account(bare_lab, [rule("*", verbs=["list"])])
    first = look(kubeconfig)
    assert first.cluster_uid == bare_lab.get("/api/v1/namespaces/kube-system")["metadata"]["uid"]
    blink(bare_lab, spaces[0], "blink")
    second = look(kubeconfig, first)
    assert (second.mode, second.coverage, names(second, spaces[0])) == ("list", "sampled", ["pod"])
    assert "Grant it watch on pods" in messages(second)


def test_an_account_with_no_rights_is_told_what_to_grant(bare_lab):
    with pytest.raises(errors.Forbidden, match=r'cannot list resource "pods".*Grant.*--namespace'):
        look(bare_lab.service_account([]))


def test_an_identity_that_cannot_be_checked_is_reported(bare_lab):
    snapshot = look(account(bare_lab, [rule("pods")]), expect_uid="some")
    assert (snapshot.cluster_uid, "no proof" in messages(snapshot)) == ("", True)
