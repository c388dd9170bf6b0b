"""Prices single pods and their claims: from the bill where it has their node or volume, else at rates."""

from capacity.accounting.consumption import Meters
from capacity.accounting.node_cpus import POLICY_LABEL
from capacity.billing.chargeback.billed_period import PodPrices, node_key
from capacity.history.rollup.cluster_timeline import ClassifiedNode
from capacity.history.rollup.node_hours import class_of
from capacity.history.rollup.pieces import ClaimPiece, PodPiece
from capacity.pricing.billed_nodes import NodeScales, Ratio, Weights, pod_costs
from capacity.pricing.costs import Costs
from capacity.pricing.metered import NodePrices, storage_costs
from capacity.pricing.price_list import PriceList


class PiecePrices:
    def __init__(self, price_list: PriceList, billed: PodPrices, ratio: Ratio) -> None:
        self._price_list, self._billed, self._ratio = price_list, billed, ratio
        self._nodes: dict[str, tuple[NodePrices, tuple[NodeScales, Weights] | None]] = {}
        self._rates_ids: dict[str, str | None] = {}

    def rates_id(self, classed: ClassifiedNode) -> str | None:
        """Returns a key that nodes with the same rates share, or None for a node that the bill prices."""
        if classed.id not in self._rates_ids:
            node, keys = classed.node_class, {*self._price_list.node_label_keys, POLICY_LABEL}
            self._rates_ids[classed.id] = (
                None if node_key(node) in self._billed.nodes else class_of(node, keys).id
            )
        return self._rates_ids[classed.id]

    def of_pod(self, piece: PodPiece, meters: Meters) -> Costs:
        class_id, node = piece.classed
        if class_id not in self._nodes:
            scales = self._billed.nodes.get(node_key(node))
            billed = (scales, self._ratio.weights(node)) if scales else None
            self._nodes[class_id] = NodePrices(self._price_list, node), billed
        rates, billed = self._nodes[class_id]
        if billed is None:
            return rates.costs(meters, piece.seconds)
        return pod_costs(meters, piece.start, piece.seconds, *billed, rates)

    def of_claim(self, piece: ClaimPiece) -> Costs:
        claim = piece.claim
        if item := self._billed.volumes.get(claim.volume):
            return {item._replace(part=claim.storage_class): piece.byte_seconds}
        return storage_costs(self._price_list, {claim.storage_class: piece.byte_seconds})
