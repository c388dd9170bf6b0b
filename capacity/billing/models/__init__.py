"""The billing rules, the billing settings (`Book`), and the statements of closed months."""

from capacity.billing.models.base import BillingRule, DatedRule
from capacity.billing.models.billed import Assignment, BilledDay, BillExtents, ReconcileOnly
from capacity.billing.models.bills import Bill, BillItem, BillSource, BillVersion
from capacity.billing.models.book import Book
from capacity.billing.models.corrections import Correction
from capacity.billing.models.mail import StatementMail
from capacity.billing.models.owners import OwnershipRule
from capacity.billing.models.priced import PricedDay, PricedMonth
from capacity.billing.models.prices import GpuResource, NodePrice, Rate, StaticNodes
from capacity.billing.models.sharing import FixedSum, Invoice, Markup, SharedNamespace
from capacity.billing.models.statements import (
    DetailBlock,
    FileBlock,
    Statement,
    StatementFile,
    StatementLine,
)
from capacity.billing.models.tags import PoolBudget, QuotaTag

__all__ = [
    "Assignment",
    "Bill",
    "BillExtents",
    "BillItem",
    "BillSource",
    "BillVersion",
    "BilledDay",
    "BillingRule",
    "Book",
    "Correction",
    "DatedRule",
    "DetailBlock",
    "FileBlock",
    "FixedSum",
    "GpuResource",
    "Invoice",
    "Markup",
    "NodePrice",
    "OwnershipRule",
    "PoolBudget",
    "PricedDay",
    "PricedMonth",
    "QuotaTag",
    "Rate",
    "ReconcileOnly",
    "SharedNamespace",
    "Statement",
    "StatementFile",
    "StatementLine",
    "StatementMail",
    "StaticNodes",
]
