"""Applies rewrite rules to source files, without a model. `rules.Rewriter` is the entry point."""
