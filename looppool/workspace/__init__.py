"""The project's files: git, snapshots of a play's folder, ignore rules and worktrees."""
