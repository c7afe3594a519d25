"""Running the web server, workers, beat and connectors, in one process or several."""
