from django.contrib import admin

from sessions_app.admin import records, settings  # noqa: F401 (they register themselves)

admin.site.site_header = admin.site.site_title = "Throughline"
admin.site.site_url = None
