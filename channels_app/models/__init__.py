from channels_app.models.channel import Channel, ChannelUser
from channels_app.models.delivery import Delivery, DeliveryAttempt

__all__ = ["Channel", "ChannelUser", "Delivery", "DeliveryAttempt"]
