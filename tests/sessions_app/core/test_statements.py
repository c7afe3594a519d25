"""The short cuts give what Django's own ways give."""

import pytest
from django.apps import apps
from django.db import IntegrityError, models, transaction
from django.db.transaction import TransactionManagementError

from sessions_app.core.statements import Query
from sessions_app.models import Event, Turn
from sessions_app.models.base import TenantOwned

_EVENT = Query(lambda pk: Event.objects.filter(pk=pk))


def test_a_new_row_has_the_defaults_that_django_would_give_it():
    for model in filter(lambda one: issubclass(one, TenantOwned), apps.get_models()):
        ours, second, djangos = model(), model(), model.__new__(model)
        models.Model.__init__(djangos)

        assert vars(ours).keys() == vars(djangos).keys()
        for field in model._meta.concrete_fields:
            value = vars(ours)[field.attname]
            assert type(value) is type(vars(djangos)[field.attname])
            assert callable(field.default) or value == vars(djangos)[field.attname]
            assert not (isinstance(value, list | dict) and value is vars(second)[field.attname])


def test_a_new_row_refuses_what_is_no_field():
    with pytest.raises(TypeError, match="colour"):
        Turn(colour="red")


@pytest.mark.parametrize("data", [{}, [], "[]", "", 0, {"名": [1.5, None, {}]}])
def test_json_is_read_as_it_was_written(tenant, data):
    inserted = Event(tenant=tenant, data=data).insert()
    updated = Event(tenant=tenant, data={"before": 1}).insert()
    updated.update(data=data)

    for row in (inserted, updated):
        assert _EVENT.get(row.pk).data == Event.objects.get(pk=row.pk).data == data


def test_an_error_is_djangos_and_spoils_the_transaction(tenant):
    event = Event(tenant=tenant).insert()

    with transaction.atomic():
        with pytest.raises(IntegrityError):
            Event(tenant=tenant, public_id=event.public_id).insert()
        with pytest.raises(TransactionManagementError):
            _EVENT.get(event.pk)
