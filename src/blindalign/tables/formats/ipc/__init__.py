"""Arrow IPC, also called Feather: files and streams."""
