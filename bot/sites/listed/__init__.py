"""Sites that another tool lists, such as a compiler or a linter."""
