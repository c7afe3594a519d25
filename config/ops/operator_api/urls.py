from config.ops.operator_api import lending, views
from sessions_app.api.common.base import route

urlpatterns = [
    route("apply", views.Apply),
    route("usage", views.Usage),
    route("models", lending.ModelList),
    route("models/{operator_model_id}", lending.ModelDetail),
    route("models/{operator_model_id}/check", lending.ModelCheck),
    route("models/{operator_model_id}/tenants/{tenant_id}", lending.Loan),
    route("tenants", views.TenantList),
    route("tenants/{tenant_id}", views.TenantDetail),
    route("tenants/{tenant_id}/suspend", views.Suspend),
    route("tenants/{tenant_id}/resume", views.Resume),
    route("tenants/{tenant_id}/staff", views.Staff),
    route("tenants/{tenant_id}/staff/{staff_id}", views.StaffMember),
]
