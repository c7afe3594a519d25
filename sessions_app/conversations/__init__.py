"""Chats and their sessions: locking, history, the queue of turns, resets and search."""
