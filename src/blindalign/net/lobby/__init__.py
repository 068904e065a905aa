"""Where the parties gather and agree on the terms, before a run starts."""
