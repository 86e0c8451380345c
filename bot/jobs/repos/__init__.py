"""One migration in many repositories, and where it stands."""
