"""One play: the loop, its spawns, and the merge of its work."""
