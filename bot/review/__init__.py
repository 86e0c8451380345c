"""Finds defects and verifies them, for both the review and the audit job."""
