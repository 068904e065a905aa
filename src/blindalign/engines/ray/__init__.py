"""The engine that runs one party's tasks on a Ray cluster."""
