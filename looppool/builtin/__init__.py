"""The plugins in the box. They use the hooks that third parties have, and no others."""
