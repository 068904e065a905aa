from itertools import product
from pathlib import Path
from typing import get_args

import pytest

from blindalign.errors import InputError
from blindalign.options import Protocol, Reveal
from blindalign.protocols import catalogue
from blindalign.protocols.catalogue import PROTOCOLS, choose


def fits(protocol, reveal, parties, coordinator, prepared, passes):
    """The manual's rules, in other words than the table's."""
    return (
        coordinator == (protocol == "bloom")
        and (reveal != "pairwise" or not coordinator)
        and (reveal != "count" or coordinator or (protocol, parties) == ("ecdh", 2))
        and (not prepared or protocol in ("rsa", "ecdh"))
        and (not prepared or reveal == "pairwise" or (reveal, parties) == ("common", 2))
        and (passes == 1 or (reveal == "common" and not prepared))
    )


def test_exactly_the_documented_combinations_fit_and_each_refusal_has_a_cure():
    for case in product(PROTOCOLS, get_args(Reveal), (2, 3), (False, True), (None, Path("set")), (1, 2)):
        keywords = dict(zip(("parties", "coordinator", "prepared", "passes"), case[2:], strict=True))
        if fits(*case):
            assert choose(*case[:2], **keywords).protocol == case[0]
        else:
            with pytest.raises(InputError) as caught:
                choose(*case[:2], **keywords)
            assert caught.value.cure


def test_the_defaults():
    assert [choose(None, reveal).protocol for reveal in ("common", "pairwise", "count")] == ["vole", "vole", "ecdh"]
    assert choose(None, "count", coordinator=True).protocol == "bloom"


def test_the_options_offer_the_tables_protocols_and_each_has_its_module():
    assert get_args(Protocol) == tuple(PROTOCOLS)
    for name in PROTOCOLS:
        assert callable(catalogue.module_of(name).set_up)


def test_only_rsa_and_ecdh_can_be_prepared():
    catalogue.check_preparable("rsa")
    with pytest.raises(InputError, match='protocol="rsa" or protocol="ecdh"'):
        catalogue.check_preparable("vole")
