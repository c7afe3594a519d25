from django.contrib import admin
from django.urls import include, path, re_path
from django.views.generic import RedirectView
from drf_spectacular.views import SpectacularJSONAPIView, SpectacularSwaggerView

from sessions_app.api.base import unknown_route

urlpatterns = [
    path("api/v1/", include("channels_app.api.urls")),
    path("api/v1/", include("sessions_app.api.urls")),
    path("api/v1/", include("cron_app.api.urls")),
    path("api/v1/operator/", include("config.ops.operator_api.urls")),
    path("v1/", include("channels_app.api.openai.urls")),
    re_path(r"^api/schema/?\Z", SpectacularJSONAPIView.as_view(), name="schema"),
    re_path(r"^api/docs/?\Z", SpectacularSwaggerView.as_view(url_name="schema")),
    re_path(r"^(?:api|hooks)(?:/|\Z)", unknown_route),
    path("admin/", admin.site.urls),
    re_path(r"^(?:admin)?\Z", RedirectView.as_view(pattern_name="admin:index")),
]
