"""Using the admin as a browser would."""

import html
import re

from django.urls import reverse

from sessions_app.admin.common.forms import SecretInput, SecretTextarea
from tests.support.unscoped import Client


def logged_in(user):
    client = Client()
    client.force_login(user)
    return client


def url(model, page, *args):
    return reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_{page}", args=args)


def filled_in(page, **changes):
    """What a browser would send from this page, with some fields changed. Secrets are not on a page."""
    form = page.context["adminform"].form
    shown = [one for one in form if not isinstance(one.field.widget, SecretInput | SecretTextarea)]
    values = {name: one.value() for one in shown for name in (one.name, one.html_initial_name)}
    hidden = dict(re.findall(r'name="(_carried|csrfmiddlewaretoken)" value="(.*?)"', page.text))
    return {name: value for name, value in (values | hidden | changes).items() if value is not None}


def submit(client, path, **changes):
    """Post the page's form with some fields changed."""
    chosen = {name: changes[name] for name in ("backend", "platform") if name in changes}
    return client.post(path, filled_in(client.get(path, chosen), **changes))


def confirm(client, page):
    """Post the form again, with its question answered."""
    answer = re.search(r'name="_confirmed" value="(\w+)"', page.text)[1]
    return client.post(page.request["PATH_INFO"], filled_in(page, _confirmed=answer))


def errors(response):
    return response.context["adminform"].form.errors


def press(client, row, action, **fields):
    return client.post(url(type(row), "do", row.pk, action), fields, follow=True)


def page_of(client, row, **query):
    response = client.get(url(type(row), "change", row.pk), query)
    assert response.status_code == 200
    return response


def words(response, element_id=""):
    """The page's text, from that element on."""
    markup = response.text[response.text.index(f'id="{element_id}"') :] if element_id else response.text
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def listed(client, model, **query):
    response = client.get(url(model, "changelist"), query)
    assert response.status_code == 200
    return list(response.context["cl"].result_list)
