"""The WeCom adapter."""
