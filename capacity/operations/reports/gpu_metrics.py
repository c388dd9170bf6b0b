"""The GPU cards that `/metrics` shows, which are stored for each cluster because pods are read for them."""

from collections import defaultdict
from fractions import Fraction

from capacity.billing.chargeback.monthly import MonthlyPrices
from capacity.history.read import ClusterView
from capacity.inventory.gpus import as_number, node_gpus, total_cards
from capacity.operations.reports.collector_metrics import Sample
from capacity.savings.answers.answer import Answer


def _gpu_samples(view: ClusterView, prices: MonthlyPrices) -> list[Sample]:
    parts: dict[tuple[str, str, str, str], list[Fraction | None]] = defaultdict(list)
    for gpus in () if view.is_empty else node_gpus(view):
        model = gpus.whole.model
        for holding, cards in gpus.holdings:
            parts["ullage_namespace_gpu_cards", model, "namespace", holding.holder.namespace].append(cards)
        if view.namespaces is None:
            figures = {"total": gpus.cards, "held": gpus.held, "idle": gpus.idle, "stranded": gpus.stranded}
            for kind, figure in figures.items():
                parts["ullage_cluster_gpu_cards", model, "type", kind].append(figure)
    return [
        Sample(name, {"cluster": view.cluster.name, "model": model, label: value}, number)
        for (name, model, label, value), amounts in parts.items()
        if (number := as_number(total_cards(amounts))) is not None
    ]


GPU_SAMPLES = Answer("gpu-samples", list[Sample], _gpu_samples)
