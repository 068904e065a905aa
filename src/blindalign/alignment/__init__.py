"""The alignment job: from a party's table to its rows for the keys that all parties hold."""
