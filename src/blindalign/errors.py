"""The failures that users are expected to meet. No message holds a key or a cell."""


class Error(Exception):
    """Base of every expected failure. Its text is a few plain lines: the cause, then what to try."""

    exit_code = 1


class InputError(Error):
    """This party's own options or files are at fault."""

    exit_code = 2


class PeerError(Error):
    """Another party, the network or the terms are at fault."""

    exit_code = 3
