"""What the model is shown of a conversation, and how that is shortened."""
