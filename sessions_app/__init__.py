"""The core app: tenants, agents, chats, sessions and turns, independent of any chat platform."""
