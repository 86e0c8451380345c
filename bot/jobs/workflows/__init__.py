"""The jobs that run a workflow: a user's script or graph, or one that `ask` drafts."""
