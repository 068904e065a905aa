"""The error for a message that no unmodified party would send."""

from blindalign.errors import PeerError


class Misconduct(PeerError):
    """`deed` finishes a sentence that begins with the party's name, such as "sent an invalid curve point".

    The cryptography knows no names and leaves `party` out. The protocol that called it raises the error again with one.
    """

    def __init__(self, deed: str, *, party: str | None = None) -> None:
        super().__init__(f"{party or 'Another party'} {deed}.", "Ask it to run an unmodified blindalign.", party=party)
        self.deed = deed
