"""The Weixin Official Account adapter."""
