"""Every option that several jobs share, each declared once: see `declaring`. Light to import."""

from blindalign.options.keys import Duplicates, KeyOptions
from blindalign.options.network import NetworkOptions
from blindalign.options.protocol import Protocol, ProtocolOptions, Reveal
from blindalign.options.resources import EngineOptions
from blindalign.options.tables import OutputOptions, ReadOptions

__all__ = [
    "Duplicates",
    "EngineOptions",
    "KeyOptions",
    "NetworkOptions",
    "OutputOptions",
    "Protocol",
    "ProtocolOptions",
    "ReadOptions",
    "Reveal",
]
