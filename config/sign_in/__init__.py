"""The pages by which staff get into the admin: passwords, a provider, second factors and invitations."""
