"""Posts the findings of reviews and audits."""
