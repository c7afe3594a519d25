"""The adapter for Weixin (personal WeChat) bots, over Tencent's iLink API."""
