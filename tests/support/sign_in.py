"""An authenticator app, and getting into the admin as a person does."""

import base64
import hmac
import re
import time

from tests.support.unscoped import Client

PASSWORD = "correct horse battery"


def code_of(key, seconds_ahead=0):
    """RFC 6238, written out so that it does not share the product's library."""
    step = int(time.time() + seconds_ahead) // 30
    mac = hmac.digest(base64.b32decode(key.replace(" ", "")), step.to_bytes(8), "sha1")
    start = mac[-1] & 15
    return f"{int.from_bytes(mac[start : start + 4]) % 2**31 % 10**6:06}"


def shown(page, element_id):
    return re.search(rf'id="{element_id}">([^<]*)<', page.text)[1]


def with_password(user):
    user.set_password(PASSWORD)
    user.save()
    return user


def log_in(user, password=PASSWORD):
    client = Client()
    client.post("/admin/login/", {"username": str(user), "password": password})
    return client


def lands_on(client, path="/admin/"):
    return client.get(path, follow=True).request["PATH_INFO"]


def enrol(client):
    """Returns the app's key and the recovery codes."""
    key = shown(client.get("/admin/login/enrol/"), "key")
    page = client.post("/admin/login/enrol/", {"code": code_of(key)}, follow=True)
    client.post("/admin/security/codes/")
    return key, shown(page, "codes").split()


def give(client, code):
    return client.post("/admin/login/code/", {"code": code})


def open_invitation(client, link):
    return client.post("/admin/join/", {"link": link}, follow=True)


def join(link, username="ann"):
    open_invitation(client := Client(), link)
    form = {"username": username, "password1": PASSWORD, "password2": PASSWORD}
    return client, client.post("/admin/join/accept/", form, follow=True)
