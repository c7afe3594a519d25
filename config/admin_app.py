from allauth.account.apps import AccountConfig
from django.contrib.admin import apps


class AdminConfig(apps.AdminConfig):
    default_site = "config.admin_site.Site"

    def ready(self) -> None:
        from sessions_app.admin.common.vocabulary import translate_models

        translate_models()
        super().ready()


class AllauthAccountConfig(AccountConfig):
    def ready(self) -> None:
        """allauth's own demands its middleware, which every API request would pass. That serves only pages
        that we do not mount."""
