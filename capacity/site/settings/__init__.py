"""Django settings. Each `ULLAGE_*` variable is described in docs/configuration.md."""

from capacity.site.settings.base import *  # noqa: F403
from capacity.site.settings.mail import *  # noqa: F403
from capacity.site.settings.rest import *  # noqa: F403
from capacity.site.settings.security import *  # noqa: F403
from capacity.site.settings.storage import *  # noqa: F403
