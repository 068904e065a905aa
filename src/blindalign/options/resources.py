"""The options for this party's own machines. They never change the result or the messages."""

from typing import Annotated, Literal, TypedDict, get_args

from blindalign.options import checks
from blindalign.options.checks import OneOf
from blindalign.options.declaring import Option, Options
from blindalign.options.tables import MemoryKeywords, Place

EngineName = Literal["local", "ray"]

MOST_THREADS = 1024


class ThreadKeywords(TypedDict, total=False):
    threads: Annotated[
        int | None, Option("Resources", checks.whole(1, MOST_THREADS), "N", "How many cores to use. Default: all.")
    ]


class EngineKeywords(ThreadKeywords, MemoryKeywords, total=False):
    temp_dir: Annotated[Place | None, Option("Resources", checks.path, "DIR", "Where rows spill.")]
    engine: Annotated[
        EngineName | None, Option("Resources", OneOf(get_args(EngineName)), None, "Where the work runs.", "local")
    ]
    ray_address: Annotated[
        str | None, Option("Resources", checks.text, "ADDRESS", "The cluster for the engine ray. Default: RAY_ADDRESS.")
    ]


class EngineOptions(Options, keywords=EngineKeywords):
    """Where this party's tasks run, and with how much."""
