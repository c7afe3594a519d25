import os
import warnings

import tzlocal
from django.conf import settings
from django.core.exceptions import ValidationError

from sessions_app.core.clock import zone_name


def machine_zone() -> str | None:
    """None if it has no name that we know."""
    os.environ["TZ"] = settings.MACHINE_TZ  # tzlocal would read Django's UTC there, and look no further
    try:
        with warnings.catch_warnings(action="ignore"):
            return zone_name(tzlocal.get_localzone_name() or "")
    except (LookupError, ValueError, OSError, ValidationError):
        return None
    finally:
        os.environ["TZ"] = settings.TIME_ZONE
