from cron_app.api import views
from sessions_app.api.common.base import route

urlpatterns = [
    route("jobs", views.Jobs),
    route("jobs/{job_id}", views.JobDetail),
    route("jobs/{job_id}/pause", views.Pause),
    route("jobs/{job_id}/resume", views.Resume),
    route("jobs/{job_id}/run", views.RunNow),
    route("jobs/{job_id}/runs", views.Runs),
]
