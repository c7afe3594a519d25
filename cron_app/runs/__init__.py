"""A job's runs: starting them, retrying them and recording how they and their deliveries end."""
