"""What comes before a migration's sites are given out: the planner, the groundwork and protected files."""
