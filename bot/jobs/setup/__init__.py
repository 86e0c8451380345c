"""The jobs that get a user started: init, doctor and demo."""
