"""A stored play's work, afterwards: showing it with `diff`, and taking it out with `undo`."""
