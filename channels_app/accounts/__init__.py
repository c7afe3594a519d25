"""A channel's account on its platform: configuration, health of its credentials, log and login."""
