"""The route for a Weixin bot's QR login."""

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from channels_app.accounts.weixin_login import begin_login, continue_login, decrypt_login, encrypt_login
from channels_app.api.channels import get_channel
from channels_app.platforms.weixin.adapter import WeixinAdapter
from channels_app.platforms.weixin.login import State
from sessions_app.api.base import TenantView
from sessions_app.api.operations import operation
from sessions_app.core.errors import WrongState
from sessions_app.core.validation import StrictSerializer, TextOrNull
from sessions_app.rules.permissions import Scope


class LoginStep(StrictSerializer):
    login = serializers.CharField(
        required=False, help_text="From the last answer. Without it, a login begins."
    )
    verify_code = serializers.CharField(required=False, help_text="When the state asks for it.")


class LoginSerializer(serializers.Serializer):
    state = serializers.ChoiceField([state.value for state in State])
    problem = TextOrNull()
    qr_content = TextOrNull(help_text="To show as a QR code.")
    login = serializers.CharField()


class WeixinLogin(TenantView):
    @operation(
        "Take a step of a Weixin bot's QR login", Scope.CONFIG_WRITE, body=LoginStep, returns=LoginSerializer
    )
    def post(self, request: Request, channel_id: str) -> Response:
        channel, body = get_channel(channel_id), LoginStep.read(self.json_body())
        if channel.platform != WeixinAdapter.platform:
            raise WrongState("not_weixin", f"{channel} is a {channel.platform} channel.")
        if "login" not in body:
            login = begin_login(channel)
        elif earlier := decrypt_login(channel, body["login"]):
            login = continue_login(channel, earlier, body.get("verify_code"))
        else:
            raise serializers.ValidationError({"login": "This is not a login of this channel."})
        return Response(LoginSerializer(vars(login) | {"login": encrypt_login(channel, login)}).data)
