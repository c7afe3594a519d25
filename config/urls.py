from django.contrib import admin
from django.urls import include, path, re_path
from django.views.generic import RedirectView
from drf_spectacular.views import SpectacularJSONAPIView, SpectacularSwaggerView

from config.admin import problems
from config.admin.search import search_page
from config.ops.onboarding.guide import guide
from sessions_app.api.attachments import linked_file
from sessions_app.api.common.base import unknown_route

handler400, handler403 = problems.bad_request, problems.refused
handler404, handler500 = problems.not_found, problems.server_error

urlpatterns = [
    path("api/v1/", include("channels_app.api.urls")),
    path("api/v1/", include("sessions_app.api.urls")),
    path("api/v1/", include("cron_app.api.urls")),
    path("api/v1/operator/", include("config.ops.operator_api.urls")),
    path("v1/", include("channels_app.api.openai.urls")),
    path("chat/", include("channels_app.web.views")),
    re_path(r"^files/(?P<token>[^/]+)\Z", linked_file),
    re_path(r"^api/schema/?\Z", SpectacularJSONAPIView.as_view(), name="schema"),
    re_path(r"^api/docs/?\Z", SpectacularSwaggerView.as_view(url_name="schema")),
    re_path(r"^(?:api|hooks)(?:/|\Z)", unknown_route),
    path("admin/search/", admin.site.admin_view(search_page)),  # in place of Unfold's search of page titles
    path("admin/set-up/<str:slug>/", admin.site.admin_view(guide), name="set_up"),
    path("admin/set-up/<str:slug>/live/", admin.site.admin_view(guide), {"live": True}, name="set_up_live"),
    path("admin/", admin.site.urls),
    re_path(r"^(?:admin)?\Z", RedirectView.as_view(pattern_name="admin:index")),
]
