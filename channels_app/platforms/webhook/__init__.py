"""The adapter for any other system: signed JSON in and out."""
