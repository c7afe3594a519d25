from django.contrib import admin
from django.http import HttpRequest, JsonResponse
from django.urls import include, path, re_path
from django.views.generic import RedirectView

from channels_app.api import Messages
from channels_app.webhooks import webhook
from sessions_app.api.base import route, unknown_route


def healthz(request: HttpRequest) -> JsonResponse:
    return JsonResponse({"status": "ok"})


urlpatterns = [
    re_path(r"^hooks/(?P<tenant>[\w-]+)/(?P<channel>[\w-]+)/?\Z", webhook),
    path("api/v1/", include([route("messages", Messages), path("", include("sessions_app.api.urls"))])),
    path("api/v1/", include("cron_app.api.urls")),
    re_path(r"^(?:api|hooks)(?:/|\Z)", unknown_route),
    re_path(r"^healthz/?\Z", healthz),
    path("admin/", admin.site.urls),
    re_path(r"^(?:admin)?\Z", RedirectView.as_view(pattern_name="admin:index")),
]
