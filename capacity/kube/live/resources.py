"""The kinds that a snapshot reads, and where an API server keeps them."""

from dataclasses import dataclass
from urllib.parse import quote

from capacity.accounting.snapshot import CLUSTER_SCOPED_KINDS, POD


@dataclass(frozen=True)
class Resource:
    kind: str
    group: str
    plural: str
    version: str = "v1"
    selector: str = ""
    is_replayed: bool = True

    @property
    def is_namespaced(self) -> bool:
        return self.kind not in CLUSTER_SCOPED_KINDS

    @property
    def root(self) -> str:
        return f"/apis/{self.group}/{self.version}" if self.group else f"/api/{self.version}"

    def path(self, namespace: str | None = None) -> str:
        scope = f"/namespaces/{quote(namespace, safe='')}" if namespace else ""
        return f"{self.root}{scope}/{self.plural}"


PODS = Resource(POD, "", "pods")
NAMESPACES = Resource("Namespace", "", "namespaces")
PROJECTS = Resource("Namespace", "project.openshift.io", "projects")
CLUSTER_QUOTAS = Resource("ClusterResourceQuota", "quota.openshift.io", "clusterresourcequotas")
APPLIED_QUOTAS = Resource("ClusterResourceQuota", "quota.openshift.io", "appliedclusterresourcequotas")


def optional_resources(minor: int) -> list[Resource]:
    """Everything but pods, on Kubernetes 1.`minor`."""
    return [
        Resource("Node", "", "nodes"),
        NAMESPACES,
        Resource("ResourceQuota", "", "resourcequotas"),
        CLUSTER_QUOTAS,
        Resource("LimitRange", "", "limitranges"),
        Resource("PersistentVolumeClaim", "", "persistentvolumeclaims"),
        Resource("RuntimeClass", "node.k8s.io", "runtimeclasses", "v1" if minor >= 20 else "v1beta1"),
        Resource("Deployment", "apps", "deployments"),
        Resource("ReplicaSet", "apps", "replicasets"),
        Resource("StatefulSet", "apps", "statefulsets"),
        Resource("DaemonSet", "apps", "daemonsets"),
        Resource("Job", "batch", "jobs"),
        Resource("CronJob", "batch", "cronjobs", "v1" if minor >= 21 else "v1beta1"),
        Resource("ReplicationController", "", "replicationcontrollers"),
        # Events have no watch cache, so nothing would tell a replay that it has caught up.
        Resource("Event", "", "events", selector="reason=FailedCreate", is_replayed=False),
    ]
