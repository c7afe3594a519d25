import pytest
from django.apps import apps
from django.db import connection

from sessions_app.core.statements import Query
from sessions_app.models import (
    Agent,
    Chat,
    Contact,
    OperatorKey,
    OperatorModel,
    OperatorRequest,
    Pulse,
    SecondFactor,
    Session,
    Submission,
    Tenant,
)
from sessions_app.models.base import TenantOwned
from sessions_app.scoping import ScopeError, tenant_scope
from tests.support.plans import plan_of, queries_of
from tests.support.unscoped import unscoped

OPERATORS = (Tenant, OperatorKey, OperatorModel, OperatorRequest, Pulse, SecondFactor, Submission)
OWNED = [
    model for model in apps.get_models() if model._meta.app_label.endswith("_app") and model not in OPERATORS
]

QUERIES = {
    "list": lambda rows: list(rows.all()),
    "count": lambda rows: rows.count(),
    "exists": lambda rows: rows.exists(),
    "values": lambda rows: list(rows.values_list("pk")),
    "update": lambda rows: rows.update(created_at="2027-01-01T00:00Z"),
    "delete": lambda rows: rows.all().delete(),
    "create": lambda rows: rows.create(tenant_id="t"),
    "bulk_create": lambda rows: rows.bulk_create([rows.model(tenant_id="t")]),
    "subquery": lambda rows: list(Tenant.objects.filter(pk__in=rows.values("tenant_id"))),
}


def test_every_table_belongs_to_a_tenant():
    assert len(OWNED) > 10
    assert [model for model in OWNED if not issubclass(model, TenantOwned)] == []


@pytest.mark.parametrize("query", QUERIES.values(), ids=QUERIES)
def test_a_query_with_no_tenant_in_scope_raises(db, query):
    for model in OWNED:
        for manager in (model.objects, model._base_manager):
            with pytest.raises(ScopeError):
                query(manager)


def test_following_a_relation_with_no_tenant_in_scope_raises(api):
    api.say("hello")
    session = Session.objects.get()
    for follow in (lambda: session.chat, session.messages.count, session.refresh_from_db, session.delete):
        with pytest.raises(ScopeError):
            unscoped(follow)


def test_a_tenant_neither_sees_nor_writes_anothers_rows(api, rival, tenant):
    api.say("ours")
    rival.say("theirs")
    theirs = Session.objects.get(title="theirs")
    their_agent = theirs.agent

    with tenant_scope(tenant.pk):
        assert [session.title for session in Session.objects.all()] == ["ours"]
        assert Session.objects.filter(pk=theirs.pk).update(title="taken") == 0
        with pytest.raises(Chat.DoesNotExist):
            _ = theirs.chat
        with pytest.raises(ScopeError):
            theirs.save()
        with pytest.raises(ScopeError):
            Contact.objects.create(tenant=tenant, placeholder_for=their_agent)
    with tenant_scope():
        assert not Agent.objects.exists()


@pytest.mark.skipif(connection.vendor != "postgresql", reason="about PostgreSQL's planner")
def test_a_compiled_query_never_reads_through_the_tenants_index(tenant):
    by_title = Query(lambda title: Session.objects.filter(title=title).values_list("pk"))
    with tenant_scope(tenant.pk):
        [compiled] = queries_of(lambda: by_title.all("a"))

    assert "Index Cond: ((tenant_id)" not in plan_of(compiled)
    assert "Index Cond: ((tenant_id)" in plan_of(compiled.replace("IS TRUE", ""))
