"""Whether snapshots keep the text of files, which they do while this plugin is loaded.

Under `-p no:changes` they keep only each file's hash. That is enough to tell what changed.
"""
