from channels_app.api import alerts, channels, chats, deliveries, messages, users, writing_first
from sessions_app.api.common.base import route

urlpatterns = [
    route("messages", messages.Messages),
    route("sessions/resolve", messages.Resolve),
    route("chats/{chat_id}/messages", chats.ReceivedMessages),
    route("chats/{chat_id}/send", chats.Send),
    route("deliveries", deliveries.DeliveryList),
    route("deliveries/{delivery_id}", deliveries.DeliveryDetail),
    route("deliveries/{delivery_id}/retry", deliveries.Retry),
    route("channels", channels.ChannelList),
    route("channels/{channel_id}", channels.ChannelDetail),
    route("channels/{channel_id}/check", channels.ConnectionCheck),
    route("channels/{channel_id}/send", writing_first.Send),
    route("channels/{channel_id}/log", channels.Log),
    route("channels/{channel_id}/weixin-login", channels.WeixinLogin),
    route("alerts", alerts.Alerts),
    route("alerts/test", alerts.TestAlert),
    route("channel-users", users.UserList),
    route("channel-users/{channel_user_id}", users.UserDetail),
    route("channel-users/{channel_user_id}/approve", users.Approve),
    route("channel-users/{channel_user_id}/block", users.Block),
    route("channel-users/{channel_user_id}/unlink", users.Unlink),
    route("channel-users/{channel_user_id}/reset", users.Reset),
    route("pairings/approve", users.ApproveCode),
]
