"""The admin's dashboard, sidebar and login accounts. The apps register their own pages."""

from config.admin import accounts  # noqa: F401 (it registers itself)
