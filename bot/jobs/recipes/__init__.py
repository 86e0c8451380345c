"""The jobs that list and test recipes."""
