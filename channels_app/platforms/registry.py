from channels_app.platforms.base import Adapter
from channels_app.platforms.feishu.adapter import FeishuAdapter
from channels_app.platforms.telegram.adapter import TelegramAdapter

ADAPTERS: dict[str, type[Adapter]] = {
    adapter.platform: adapter for adapter in (TelegramAdapter, FeishuAdapter)
}
