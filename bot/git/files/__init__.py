"""File operations, locks and path rules that the git code builds on."""
