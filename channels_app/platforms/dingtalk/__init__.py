"""The DingTalk adapter."""
