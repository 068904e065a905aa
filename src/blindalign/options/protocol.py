"""The options that choose the alignment protocol."""

from typing import Annotated, Literal, TypedDict, get_args

from blindalign.options import checks
from blindalign.options.checks import OneOf
from blindalign.options.declaring import Option, Options
from blindalign.options.tables import Place

Protocol = Literal["vole", "rsa", "ecdh", "bloom"]
Reveal = Literal["common", "pairwise", "count"]


class ProtocolKeywords(TypedDict, total=False):
    protocol: Annotated[
        Protocol | None, Option("Protocol", OneOf(get_args(Protocol)), None, "Must be the same at every party.", "vole")
    ]


class RevealKeywords(TypedDict, total=False):
    reveal: Annotated[
        Reveal | None,
        Option(
            "Protocol", OneOf(get_args(Reveal)), None, "What the parties learn. Must be the same at each.", "common"
        ),
    ]


class RsaKeywords(TypedDict, total=False):
    rsa_bits: Annotated[int | None, Option("Protocol", OneOf((2048, 3072)), None, "The size of RSA keys.", 2048)]


class MinCommonKeywords(TypedDict, total=False):
    min_common: Annotated[
        int | None,
        Option(
            "Protocol", checks.whole(0, 10**15), "N", "With fewer common keys, every party stops and writes nothing."
        ),
    ]


class PreparedKeywords(TypedDict, total=False):
    prepared: Annotated[
        Place | None, Option("Protocol", checks.path, "DIR", "Answer from a folder that `blindalign prepare` made.")
    ]


class CacheKeywords(TypedDict, total=False):
    cache: Annotated[
        Place | None,
        Option(
            "Protocol", checks.path, "DIR", "Keep a prepared host's filter here, and fetch it only when it changes."
        ),
    ]


class _AllKeywords(
    ProtocolKeywords, RevealKeywords, RsaKeywords, PreparedKeywords, CacheKeywords, MinCommonKeywords, total=False
):
    pass


class ProtocolOptions(Options, keywords=_AllKeywords):
    """The terms that concern the protocol, and this party's own choices within it."""
