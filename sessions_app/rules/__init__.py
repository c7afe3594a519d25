"""Pure rules that need no database: addresses, API scopes, prices, resets and keep-warm."""
