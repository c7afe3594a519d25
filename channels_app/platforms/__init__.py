"""One package with an `Adapter` for each chat platform, and the modules that the adapters share."""
