"""The rules of a play. Nothing here touches a process, a file or a clock."""
