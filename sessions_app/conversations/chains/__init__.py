"""Sessions that descend from one another: continuing, spawning, undoing and exporting."""
