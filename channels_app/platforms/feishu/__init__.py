"""The Feishu and Lark adapter."""
