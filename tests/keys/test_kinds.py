import datetime
import itertools
import random
import re

import phonenumbers
import pytest
from support.keys import digests, expected, refusal, write_csv

from blindalign.keys.kinds import phones
from blindalign.keys.kinds.integers import read_integers
from blindalign.keys.texts import Texts


def test_exact_keeps_all_but_never_matches_white_space(tmp_path):
    keys = [" a ", "A@B.CD", "Rene\u0301", "42.0"]
    assert digests(write_csv(tmp_path, *keys, " \u00a0"), "id:exact") == expected(*keys, None)


def test_nocase_drops_case_and_compatibility_forms(tmp_path):
    table = write_csv(tmp_path, " aB1", "ＡＢ１", "STRAẞE", "ΟΔΟΣ", "οδοσ", "11010519491231002x", "")
    assert digests(table, "id:nocase") == expected("ab1", "ab1", "strasse", "οδος", "οδος", "11010519491231002x", None)


def test_integers_are_equal_at_any_length(tmp_path):
    table = write_csv(tmp_path, "0042", "+42.0", " ４２ ", "-007", "-0", "00" + "9" * 60, "")
    assert digests(table, "id:int") == expected("42", "42", "42", "-7", "0", "9" * 60, None)


def test_the_integer_kernel_agrees_with_python_on_every_short_text():
    texts = ["".join(text) for size in range(6) for text in itertools.product("01+-.e", repeat=size)]
    pieces = ["1", "0", "10", "100", ",", " ", ".0", "-"]
    texts += ["".join(text) for size in range(7) for text in itertools.product(pieces[: 12 - size], repeat=size)]
    whole = re.compile(r"[+-]?(\d+|[1-9]\d{0,2}(,\d{2,3})*,\d{3}|[1-9]\d{0,2}( \d{2,3})* \d{3})(\.0*)?")
    slow = [str(int(re.sub(r"[, ]|\..*", "", text))) if whole.fullmatch(text) else "" for text in texts]
    assert read_integers(Texts.from_list([text.encode() for text in texts])).to_list() == [s.encode() for s in slow]


@pytest.mark.parametrize(
    ("kind", "good", "bad"),
    [
        ("int", "42", ["42.5", "1,00", "1 2", "CANARY7"]),
        ("phone", "+442079460958", ["020 7946 0958", "+44 20", "12", "CANARY7"]),
        ("date", "2000-02-29", ["1900-02-29", "25/03/90", "31/31/1990", "CANARY 1990"]),
    ],
)
def test_an_unreadable_value_is_an_error_or_a_blank(tmp_path, kind, good, bad):
    table = write_csv(tmp_path, good, "", *bad)
    message = refusal(table, f"id:{kind}")
    assert "4 values (row 4; row 5; row 6; and 1 more)" in message and "skip_invalid=True" in message
    assert not any(value in message for value in bad)
    assert digests(table, f"id:{kind}", skip_invalid=True) == expected(good, *[None] * 5)


def test_usual_spellings_of_a_date_are_equal(tmp_path):
    spellings = [
        "1990-03-25",
        "1990/3/25",
        "1990.03.25",
        "19900325",
        "19900325.0",
        "25/03/1990",
        "3/25/1990",
        "25.3.1990",
        "25 Mar 1990",
        "25-MAR-1990",
        "25MAR1990",
        "March 25, 1990",
        "Mar. 25th 1990",
        "25th of March 1990",
        "Sunday, 25 March 1990",
        "1990-Mar-25",
        "25. März 1990",
        "25 de marzo de 1990",
        "1990年3月25日",
        "１９９０年０３月２５日",
        "1990년 3월 25일",
        "1990. 03. 25.",
        "1990-03-25 00:00:00",
        "1990-03-25T23:30:00.000-05:00",
        "1990-03-25T00:00:00Z",
        "3/25/1990 12:00:00 AM",
        "Sun, 25 Mar 1990 10:00:00 GMT",
    ]
    assert digests(write_csv(tmp_path, *spellings), "id:date") == expected(*["1990-03-25"] * len(spellings))


@pytest.mark.parametrize("spelling", ["%d/%m/%Y", "%m-%d-%Y", "%d %B %Y", "%Y%m%d", "%b %d, %Y"])
def test_every_day_of_five_years_is_read_as_python_writes_it(tmp_path, spelling):
    days = [datetime.date(1999, 1, 1) + datetime.timedelta(day) for day in range(5 * 365)]
    table = write_csv(tmp_path, *(day.strftime(spelling) for day in days))
    assert digests(table, "id:date") == expected(*map(str, days))


def test_day_and_month_are_never_guessed(tmp_path):
    assert digests(write_csv(tmp_path, "04/04/1990"), "id:date") == expected("1990-04-04")
    message = refusal(write_csv(tmp_path, "1990-03-25", "03/04/1990"), "id:date", skip_invalid=True)
    assert "date_format=" in message and "row 3" in message and "1990" not in message
    assert "both orders" in refusal(write_csv(tmp_path, "25/03/1990", "03/25/1990", "03/04/1990"), "id:date")


@pytest.mark.parametrize(
    ("date_format", "text"),
    [
        ("%d/%m/%Y", "3.4.1990 10:00"),
        ("%m/%d/%Y", "04/03/1990"),
        ("%d/%m/%y", "03/04/90"),
        ("%d%m%Y", "03041990"),
        ("%d-%b-%y", "03-APR-90"),
        ("dd/mm/yyyy", "03/04/1990"),
        ("%H:%M %d/%m/%Y", "10:00 03/04/1990"),
        ("%m/%d/%Y", "1990-04-03"),
    ],
)
def test_a_stated_format_settles_it(tmp_path, date_format, text):
    assert digests(write_csv(tmp_path, text), "id:date", date_format=date_format) == expected("1990-04-03")


def test_a_date_against_its_stated_format_is_not_swapped(tmp_path):
    assert "row 2" in refusal(write_csv(tmp_path, "03/25/1990"), "id:date", date_format="%d/%m/%Y")


@pytest.mark.parametrize("date_format", ["", "%d/%m", "%d/%d/%Y", "%d/%m/%Y %Q", "%d/%m/%Y%", "day first"])
def test_a_useless_format_is_refused(tmp_path, date_format):
    assert "date_format= needs" in refusal(write_csv(tmp_path, "1990-03-25"), "id:date", date_format=date_format)


def test_spellings_of_a_phone_number_are_equal(tmp_path):
    spellings = ["138-0013-8000", "+86 138 0013 8000", "008613800138000", "8613800138000", "13800138000.0"]
    spellings += ["（138）００１３８０００", "tel:+86-138-0013-8000"]
    assert digests(write_csv(tmp_path, *spellings), "id:phone", region="cn") == expected(*["+8613800138000"] * 7)


def test_the_region_is_asked_for_and_checked(tmp_path):
    table = write_csv(tmp_path, "020 7946 0958")
    assert 'region="GB"' in refusal(table, "id:phone")
    assert "two-letter" in refusal(table, "id:phone", region="UK")


def awkward_numbers(region, rng, families):
    """Families that share a prefix: real numbers, cut and lengthened, behind every sort of dialling prefix."""
    code = str(phonenumbers.country_code_for_region(region))
    examples = [phonenumbers.example_number_for_type(region, kind) for kind in range(4)]
    nationals = [phonenumbers.national_significant_number(example) for example in examples if example]
    for _ in range(families):
        lead = rng.choice(
            ["", "", "0", "0", "1", "8", code, f"+{code}", f"+{code} (0)", f"00{code}", f"011 {code}", "+"]
        )
        national = rng.choice(nationals)
        size = len(national) + rng.choice([0, 0, 0, 0, -1, 1, 2, -3])
        for _ in range(12):
            kept = national[: rng.randrange(size)]
            yield f"{lead} {kept}{''.join(rng.choices('0123456789', k=size - len(kept)))}".strip()


def test_asking_once_a_prefix_agrees_with_asking_for_every_row():
    rng = random.Random(3)
    for region in sorted(phonenumbers.SUPPORTED_REGIONS):
        families = 100 if region in ("AR", "BR", "BY", "CN", "DE", "GB", "IT", "JP", "RU", "US") else 8
        texts = list(awkward_numbers(region, rng, families))
        slow = [b"+%d" % number if (number := phones.ask(text, region)) else b"" for text in texts]
        assert phones.read_phones(Texts.from_list([text.encode() for text in texts]), region).to_list() == slow, region


@pytest.mark.parametrize(("region", "start"), [("CN", "1"), ("US", "("), ("GB", "07"), ("DE", "+49 1")])
def test_a_large_column_asks_few_questions(monkeypatch, region, start):
    rng, asked, ask = random.Random(4), [], phones.ask
    monkeypatch.setattr(phones, "ask", lambda *question: asked.append(question) or ask(*question))
    size = 9 if region in ("GB", "DE") else 10
    texts = [f"{start}{rng.randrange(3 * 10 ** (size - 1), 10**size)}".encode() for _ in range(20_000)]
    assert phones.read_phones(Texts.from_list(texts), region).filled.mean() > 0.9
    assert len(asked) < 500


@pytest.mark.parametrize(
    ("kind", "compared", "spellings"),
    [
        ("int", "1001001", ["1,001,001", "10,01,001", "1 001 001", "1\u202f001\u202f001", "1'001'001", "1,001,001.00"]),
        (
            "email",
            "analopez@gmail.com",
            ["Ana.Lopez+shop@Gmail.com", "a.na.lopez+a+b.c@gmail.com", "analopez@gmail.com"],
        ),
        ("email", "ab@googlemail.com", ["a.b+c@googlemail.com"]),
        ("email", "a.b+c@example.org", ["A.B+c@Example.org", "mailto:a.b+c@example.org", "A B <a.b+c@example.org>"]),
        ("email", "a.b@notgmail.com", ["a.b＠notgmail.com"]),
        ("email", "éva@exämple.fr", ["ÉVA@EXÄMPLE.FR", "Éva <Éva@exämple.fr>"]),
        ("name", "obrien", ["O’Brien", "OBRIEN", "o' brien", "O´Brien", "Oʼbrien"]),
        ("name", "josemaria", ["José-María", "JOSE MARIA", "Jose\u0301 Maria."]),
        ("name", "lokestrasse", ["Løke Straße", "ŁOKE STRASSE"]),
        ("name", "isiknguyen", ["Işık Nguyễn", "IŞIK NGUYEN", "İsik Nguyen"]),
        ("name", "οδυσσεασ", ["Οδυσσέας", "ΟΔΥΣΣΕΑΣ"]),
        ("name", "андрей", ["АНДРЕЙ", "Андреи\u0306"]),
        ("name", "王小明", ["王 小明", "王·小明"]),
        ("name", "किरणゴ김", ["किरण ｺﾞ 김"]),
        ("code", "SW1A1AA", ["sw1a 1aa", "SW1A-1AA", "ＳＷ１Ａ\u00a0１ＡＡ", "sw1a–1aa"]),
        ("code", "02134", ["02134", "'02134", "0 2134"]),
        ("code", "2000", ["2000.0", "2000"]),
        ("code", "京A12345", ["京a·12345"]),
    ],
)
def test_what_each_kind_ignores_and_what_it_keeps(kind, compared, spellings):
    assert digests(spellings, f":{kind}") == expected(*[compared] * len(spellings))


def test_what_is_no_address_is_unreadable():
    texts = ["a1", "a@b", "a b@c.de", "a@b@c.de", "@b.cd", "a@.cd", "+tag@gmail.com", "a1>", "a@b.cd, e@f.gh"]
    assert f"{len(texts)} values" in refusal(["a@b.cd", *texts], ":email")
