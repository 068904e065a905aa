"""Every option's flag and help, in groups that commands share. Values stay text until `settings` checks them."""

from typing import Any

from blindalign.cli.commands import argument, option
from blindalign.errors import InputError


def require_key(options: dict[str, Any]) -> None:
    """Only a list or an array needs no key, and those come from Python."""
    if not options.get("key"):
        raise InputError("Name the column to match on with --key COLUMN.")


TABLE = argument("table", "TABLE")
KEYS = [
    *option(
        "Keys",
        "key",
        "COLUMN[:KIND]",
        "The column to match on; repeat for several. Kinds: exact, nocase, int, phone, date.",
        repeated=True,
    ),
    *option("Keys", "or_key", "COLUMN[+COLUMN]", "A further key, for rows still unmatched.", repeated=True),
    *option("Keys", "agree", "N", "A row also matches when only N of the key's columns agree."),
    *option("Keys", "personal", "COLUMN", "A key column that tells relatives apart.", repeated=True),
    *option("Keys", "null", "TEXT", "One more spelling of 'no value'. Repeatable.", repeated=True),
    *option("Keys", "duplicates", None, "What to do with a repeated key. Default: refuse."),
    *option("Keys", "hash", None, "Hash this party's key, to meet a partner who holds only hex hashes."),
    *option("Keys", "region", "CODE", "The country of phone numbers written without one, such as GB."),
    *option("Keys", "date_format", "FORMAT", "How dates are written, such as %d/%m/%Y."),
    *option("Keys", "skip_invalid", None, "Treat a value that its kind cannot read as blank."),
]
READING = [
    *option("Reading", "encoding", "NAME", "The code page of text that is not UTF-8, such as cp1252 or gb18030."),
    *option("Reading", "separator", "CHAR", "The character between cells, if it is not found by itself."),
    *option("Reading", "quoting", None, "How a text file protects its separators."),
    *option("Reading", "sheet", "NAME", "The sheet of a workbook."),
    *option("Reading", "no_header", None, "The first row is data. Columns are named 1, 2, ..."),
    *option("Reading", "query", "SQL", "The query to run when TABLE is a database URL."),
]
OUTPUTS = [
    *option("Output", "out", "FILE", "Where the aligned rows go. The format follows the extension."),
    *option("Output", "unmatched", "FILE", "Where this party's remaining rows go."),
]
FORCE = option("Output", "force", None, "Replace files that exist, though never an input.")
REPORT = option(
    "Output", "report", "FILE", "A report: .json for programs, .html for people. Repeatable.", repeated=True
)
PROTOCOL = option("Protocol", "protocol", None, "Must be the same at every party. Default: vole.")
REVEAL = option("Protocol", "reveal", None, "What the parties learn. Must be the same at each. Default: common.")
RSA_BITS = option("Protocol", "rsa_bits", None, "The size of RSA keys. Default: 2048.")
PREPARED = option("Protocol", "prepared", "DIR", "Answer from a folder that `blindalign prepare` made.")
CACHE = option("Protocol", "cache", "DIR", "Keep a prepared host's filter here, and fetch it only when it changes.")
GUESTS = option("Network", "guest", "NAME", "A guest to admit; repeat for each.", repeated=True)
ADDRESS = option("Network", "address", "HOST:PORT", "What guests dial.")
HOSTING = [
    *GUESTS,
    *ADDRESS,
    *option("Network", "listen", "HOST:PORT", "Where to bind, when a forwarder sits in between."),
    *option("Network", "invite_dir", "DIR", "Write DIR/NAME.invite for each guest instead of printing the invites."),
    *option("Network", "standing", "DIR", "Serve the standing invites that `blindalign invite` made."),
    *option("Network", "name", "NAME", "This party's name in the roster."),
]
JOINING = [
    *option("Network", "invite", "CODE", "The invite. Or set BLINDALIGN_INVITE, or paste it at the prompt."),
    *option("Network", "invite_file", "FILE", "A file that holds the invite."),
]
NETWORK = [
    *option("Network", "confirm", None, "Pause at the roster and the fingerprint until you agree."),
    *option("Network", "wait", "SECONDS", "How long to wait for the others to arrive. Default: 3600."),
    *option("Network", "timeout", "SECONDS", "How long to wait for a silent peer. Default: 60."),
]
MAX_PEER_KEYS = option("Network", "max_peer_keys", "N", "Stop if another party declares more keys than this.")
RESOURCES = [
    *option("Resources", "threads", "N", "How many cores to use. Default: all."),
    *option("Resources", "memory", "SIZE", "The memory to use, such as 4GB; the rest spills to disk."),
    *option("Resources", "temp_dir", "DIR", "Where rows spill."),
]
ENGINE = [
    *option("Resources", "engine", None, "Where the work runs. Default: local."),
    *option("Resources", "ray_address", "ADDRESS", "The cluster for --engine ray. Default: RAY_ADDRESS."),
]
