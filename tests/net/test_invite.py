import stat
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.network import listener

from blindalign.errors import InputError
from blindalign.net.address import Address
from blindalign.net.invites.invite import Invite
from blindalign.net.limits import is_name, printable

INVITE = Invite("telco", "psi.bank.example:7443", False, bytes(range(32)), b"0123456789abcdef")
seeded = settings(derandomize=True, deadline=None, database=None)


@seeded
@given(
    st.builds(
        Invite,
        st.text(min_size=1, max_size=16).filter(is_name),
        st.sampled_from(["a.example:1", "127.0.0.1:65535", "[::1]:7443"]),
        st.booleans(),
        st.binary(min_size=32, max_size=32),
        st.binary(min_size=16, max_size=16),
    )
)
def test_a_code_reads_back(invite):
    assert Invite.parse(invite.code) == invite


@pytest.mark.parametrize(
    "mangle",
    [
        "  {}\r\n".format,
        "“{}”.".format,
        "'{}'".format,
        "blindalign join ba2-x.csv --invite {}".format,
        str.upper,
        lambda code: "\r\n> ".join(textwrap.wrap(code, 30)),
        lambda code: code[:40] + "\u200b\u00ad=\n" + code[40:],
        lambda code: code.replace("-", "\u2011"),
    ],
)
def test_what_mail_does_to_a_code_does_not_matter(mangle):
    assert Invite.parse(mangle(INVITE.code)) == INVITE


def test_every_single_typo_is_refused_without_repeating_the_code():
    code = INVITE.code
    for at in range(len(code)):
        for typo in (
            code[:at] + ("b" if code[at] == "a" else "a") + code[at + 1 :],
            code[:at] + code[at + 1 :],
            code[:at],
        ):
            with pytest.raises(InputError) as refusal:
                Invite.parse(typo)
            assert code[10:30] not in str(refusal.value)
            assert refusal.value.__context__ is None


@seeded
@given(st.text() | st.text("abcdefghijklmnopqrstuvwxyz234567", max_size=200).map("ba1-".__add__))
def test_any_other_text_is_an_input_error(text):
    with pytest.raises(InputError):
        Invite.parse(text)


def test_a_code_of_the_first_format_stays_valid():
    code = (
        "ba1-aaaacaqdaqcqmbyibefawdanbyhraeiscmkbkfqxdamrugy4dupb6mbrgiztinjwg4"
        "4dsylcmnsgkzqforswyy3pobzwsltcmfxgwltfpbqw24dmmu5donbugmnz73kkum"
    )
    assert Invite.parse(code) == INVITE and INVITE.code == code


def test_a_later_format_says_to_upgrade():
    with pytest.raises(InputError, match="upgrade"):
        Invite.parse(INVITE.code.replace("ba1-", "ba2-"))


@pytest.mark.parametrize("name,address", [("\x1b[2J", "a.example:1"), ("telco", "a.example/\x1b:1")])
def test_a_crafted_code_cannot_carry_control_codes(name, address):
    with pytest.raises(InputError):
        Invite.parse(Invite(name, address, False, INVITE.pin, INVITE.secret).code)


def test_repr_hides_the_secret():
    assert "0123456789" not in repr(INVITE)


@seeded
@given(st.text(max_size=400))
def test_a_peers_text_is_shown_short_and_harmless(text):
    assert printable(text).isprintable() and len(printable(text)) <= 203


@pytest.mark.parametrize(
    "text", ["", "7443", "host", "host:", "host:65536", "::1:80", "[nope]:1", "https://a:1", "a b:1"]
)
def test_a_malformed_address_names_its_option(text):
    with pytest.raises(InputError, match="--listen"):
        Address.parse(text, "--listen")


@pytest.mark.parametrize(
    "guests", [[], ["a", "A"], ["host"], ["../a"], [""], ["a\n"], ["a\u202e"], ["a" * 65], [f"g{i}" for i in range(64)]]
)
def test_unusable_guest_lists_are_refused(guests):
    with pytest.raises(InputError):
        listener(*guests)


def test_a_coordinator_needs_two_guests():
    with pytest.raises(InputError, match="two or more"):
        listener("a", coordinator=True)


def test_a_busy_port_and_an_undialable_address_are_input_errors():
    with listener("a") as first, pytest.raises(InputError, match="in use"):
        listener("a", address=first.address)
    with pytest.raises(InputError, match="cannot dial"):
        listener("a", address="0.0.0.0:7443", listen="127.0.0.1:0")


def test_invite_files_are_private_and_replace_an_earlier_runs(tmp_path):
    for _ in range(2):
        with listener("a", "b") as host:
            host.write_invites(tmp_path / "invites")
    paths = sorted((tmp_path / "invites").iterdir())
    assert {path.stem: path.read_text().strip() for path in paths} == host.invites
    assert {stat.S_IMODE(path.stat().st_mode) for path in paths} == {0o600}
    assert len({Invite.parse(code).secret for code in host.invites.values()}) == 2
