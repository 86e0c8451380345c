"""Real commits with known bugs, for measuring reviews."""
