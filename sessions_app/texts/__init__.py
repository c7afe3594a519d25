"""What chat users are told, by key, and tenants' own words for it. See docs/texts.md."""
