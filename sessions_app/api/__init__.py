"""The REST API's views for this app, and what every API view shares."""
