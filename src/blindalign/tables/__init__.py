"""Reading tables, turning keys into digests, and writing rows. The only code that sees a cell."""
