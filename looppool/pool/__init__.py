"""A run of one play or many: the matrix, the workers, worktrees and merging."""
