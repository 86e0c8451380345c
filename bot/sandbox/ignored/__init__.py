"""Makes the checkout's ignored files, such as `.venv`, available to commands."""
