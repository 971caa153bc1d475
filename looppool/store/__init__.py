"""A run on disk: where its folder is, what that holds, and who may write to it."""
