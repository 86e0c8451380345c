"""The changed code and the context that finders are shown."""
