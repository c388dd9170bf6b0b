"""Stores each distinct shape and label set once."""

from collections.abc import Callable, Mapping, Sequence

from capacity.accounting.footprint import SHARED_RULES_FROM, footprint
from capacity.accounting.pods import Pod, Shape
from capacity.accounting.versions import minor_of, patch_of
from capacity.history import stored
from capacity.history.database import insert_rows
from capacity.history.models import LabelSet, PodShape
from capacity.history.record.notices import oddity_of

# Raise this when `footprint` is corrected, so that running pods get new spans with the right figures.
_RULES = 1


class Interner:
    """Stores shapes and label sets. Replicas often share objects, and each object is encoded once."""

    def __init__(self, cluster_id: int, version: str, shapes: stored.ShapeCache) -> None:
        self.cluster_id = cluster_id
        self.minor = minor_of(version)
        self.patch = patch_of(version)
        self.shapes = shapes
        self._shape_ids: dict[int, int] = {}
        self._label_ids: dict[int, int] = {}

    def ids(self, pod: Pod) -> tuple[int, int]:
        """Returns the ids of a pod's shape and label set. The pod must be of the latest call of `store`."""
        return self._shape_ids[id(pod.shape)], self._label_ids[id(pod.labels)]

    def store(self, pods: Sequence[Pod]) -> None:
        shapes = {id(pod.shape): pod.shape for pod in pods}
        labels = {id(pod.labels): pod.labels for pod in pods}
        self._store_shapes(shapes)
        texts = {key: stored.encode(value) for key, value in labels.items()}
        self._label_ids = self._intern(LabelSet, texts, ["labels"], lambda key: (texts[key],))

    def _store_shapes(self, shapes: Mapping[int, Shape]) -> None:
        new: dict[int, stored.ShapeFootprint] = {}
        encoded = {key: stored.encode(shape) for key, shape in shapes.items()}

        def row(key: int) -> tuple[str, ...]:
            shape, figures = shapes[key], footprint(shapes[key], self.minor, self.patch)
            new[key] = stored.ShapeFootprint(shape, figures)
            return (
                encoded[key],
                stored.encode(figures),
                shape.runtime_class,
                figures.qos,
                oddity_of(*new[key]),
            )

        texts = {key: f"{self._rules(shape)} {encoded[key]}" for key, shape in shapes.items()}
        self._shape_ids = self._intern(
            PodShape, texts, ["shape", "footprint", "runtime_class", "qos", "oddity"], row
        )
        self.shapes.update((self._shape_ids[key], figures) for key, figures in new.items())

    def _rules(self, shape: Shape) -> str:
        """Names the rules that decide the shape's footprint. Few shapes depend on the cluster's version."""
        if self.minor < SHARED_RULES_FROM and footprint(shape, self.minor, self.patch) != footprint(shape):
            return f"{_RULES}.{self.minor}.{self.patch}"
        is_resizing = shape.resize or any(each.actual or each.allocated for each in shape.containers)
        return f"{_RULES}.{self.minor}" if is_resizing or shape.pod_level else str(_RULES)

    def _intern(
        self,
        model: type[PodShape | LabelSet],
        texts: Mapping[int, str],
        columns: list[str],
        row: Callable[[int], tuple[str, ...]],
    ) -> dict[int, int]:
        """Returns the row id for each key of `texts`. It calls `row` only for values not yet stored."""
        digests = {key: stored.digest(text) for key, text in texts.items()}
        known = model.objects.filter(cluster_id=self.cluster_id).values_list("digest", "id")
        ids = dict(known.filter(digest__among=set(digests.values())))
        new = {digest: key for key, digest in digests.items() if digest not in ids}
        rows = [(self.cluster_id, digest, *row(key)) for digest, key in new.items()]
        insert_rows(model, ["cluster_id", "digest", *columns], rows)
        ids.update(known.filter(digest__among=new))
        return {key: ids[digest] for key, digest in digests.items()}
