"""Acts on what reviewers and CI say about open pull requests, with the fix job."""
