"""Stores each distinct shape and label set once."""

from collections.abc import Mapping, Sequence

from capacity.accounting.footprint import footprint
from capacity.accounting.pods import Pod, Shape
from capacity.history import stored
from capacity.history.database import insert_rows
from capacity.history.models import LabelSet, PodShape


class Interner:
    """Goes by identity first, since replicas share one object. The pods must outlive it."""

    def __init__(self, cluster_id: int, minor: int, shapes: stored.Shapes) -> None:
        self.cluster_id = cluster_id
        self.minor = minor
        self.shapes = shapes
        self._shape_ids: dict[int, int] = {}
        self._label_ids: dict[int, int] = {}

    def ids(self, pod: Pod) -> tuple[int, int]:
        """Of the shape and the label set of a pod that has been through `store`."""
        return self._shape_ids[id(pod.shape)], self._label_ids[id(pod.labels)]

    def store(self, pods: Sequence[Pod]) -> None:
        self._store_shapes({id(pod.shape): pod.shape for pod in pods if id(pod.shape) not in self._shape_ids})
        labels = {id(pod.labels): pod.labels for pod in pods if id(pod.labels) not in self._label_ids}
        rows = {key: (stored.encode(value),) for key, value in labels.items()}
        self._label_ids |= self._intern(LabelSet, ["labels"], rows)

    def _store_shapes(self, shapes: Mapping[int, Shape]) -> None:
        figures = {key: stored.Figures(shape, footprint(shape, self.minor)) for key, shape in shapes.items()}
        rows = {
            key: (stored.encode(shape), stored.encode(result), shape.runtime_class, result.qos)
            for key, (shape, result) in figures.items()
        }
        ids = self._intern(PodShape, ["shape", "footprint", "runtime_class", "qos"], rows)
        self._shape_ids |= ids
        self.shapes.update((ids[key], value) for key, value in figures.items())

    def _intern(
        self, model: type[PodShape | LabelSet], columns: list[str], rows: Mapping[int, tuple[str, ...]]
    ) -> dict[int, int]:
        digests = {key: stored.digest("\n".join(row)) for key, row in rows.items()}
        known = model.objects.filter(cluster_id=self.cluster_id).values_list("digest", "id")
        ids = dict(known.filter(digest__in=set(digests.values())))
        new = {digest: rows[key] for key, digest in digests.items() if digest not in ids}
        insert_rows(
            model,
            ["cluster_id", "digest", *columns],
            [(self.cluster_id, digest, *row) for digest, row in new.items()],
        )
        ids.update(known.filter(digest__in=new))
        return {key: ids[digest] for key, digest in digests.items()}
