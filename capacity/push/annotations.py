"""Makes a sender read the namespace annotations that its server stores."""

import os

from capacity.kube.decode.annotations import SETTING, listed_keys
from capacity.push.server import Settings

_OWN_KEYS = listed_keys()


def adopt_annotations(settings: Settings) -> list[str]:
    """Returns the keys that are now in force. The sender's own setting wins, so a cluster can send fewer."""
    os.environ[SETTING] = ",".join(_OWN_KEYS or settings.namespace_annotations)
    return listed_keys()
