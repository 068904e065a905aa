"""The parts that several protocols are built from."""
