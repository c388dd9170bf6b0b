"""Finds a label's key from a spelling that has lost its punctuation."""

import re

from django.db.models import TextField
from django.db.models.functions import Cast

from capacity.history.models import LabelSet, ObjectSpan


def stored_label_key(spelling: str) -> str:
    """The key of a pod's or namespace's label that is `spelling` with `_` for its dots, hyphens and slashes.

    `spelling` has only letters, digits and underscores. Where several keys fit, the newest wins.
    """
    if "_" not in spelling:
        return spelling
    pattern = f'"({spelling.replace("_", "[-._/]")})":'
    pods = LabelSet.objects.annotate(text=Cast("labels", TextField())).filter(text__regex=pattern)
    namespaces = ObjectSpan.objects.filter(kind="Namespace", data__regex=pattern)
    text = (
        pods.order_by("-id").values_list("text", flat=True).first()
        or namespaces.order_by("-id").values_list("data", flat=True).first()
    )
    match = re.search(pattern, text or "")
    return match[1] if match else spelling
