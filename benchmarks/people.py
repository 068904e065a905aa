"""Two tables of simulated people, with the relatives, neighbours, moves and typos that make linking hard.

People live in households, which share an address and mostly a surname; households live in streets, and streets in
suburbs. Each table holds a random part of the population, so a relative or a neighbour is often there when the person
is not. The column `person` tells who a row really is.
"""

from pathlib import Path

import numpy as np
import polars as pl

HOUSEHOLD_SIZES = {1: 0.30, 2: 0.34, 3: 0.16, 4: 0.14, 5: 0.06}
HOUSES_A_STREET, STREETS_A_SUBURB, SUBURBS_A_POSTCODE = 40, 30, 2
FIRST_NAMES, SURNAMES, STREET_NAMES = 3_000, 60_000, 20_000
#: Of a household's members, those with a surname of their own; and of its children after the first, the twins.
OWN_SURNAME, TWINS = 0.15, 0.03
#: In each table: the cells with a typo, and the empty ones. Between the two: the people who have moved.
TYPOS, BLANKS, MOVED = 0.04, 0.015, 0.05
#: The rows that have an e-mail address, and a phone number.
WITH_EMAIL, WITH_PHONE = 0.8, 0.7

COLUMNS = ["first", "last", "born", "postcode", "house", "street", "suburb"]
_ADDRESS = COLUMNS[3:]
_SYLLABLES = [consonant + vowel for consonant in "bdfghjklmnprstvz" for vowel in "aeiou"]


def write_tables(paths: list[Path], rows: int, seed: int = 1) -> int:
    """Write two tables of `rows` people each. Returns how many are in both, which is half."""
    random, common = np.random.default_rng(seed), rows // 2
    # Twice as many as the tables hold, so that most households are there only in part.
    people = _population(random, 2 * rows)
    chosen = random.permutation(len(people))
    ours, theirs = people[chosen[:rows]], people[chosen[rows - common : 2 * rows - common]]
    elsewhere, moved = people[random.integers(len(people), size=rows)], pl.Series(random.random(rows) < MOVED)
    theirs = theirs.with_columns(elsewhere[name].zip_with(moved, theirs[name]) for name in _ADDRESS)
    for path, table in zip(paths, (ours, theirs), strict=True):
        _as_recorded(random, table[random.permutation(rows)]).write_csv(path)
    return common


def _population(random: np.random.Generator, count: int) -> pl.DataFrame:
    sizes = random.choice(list(HOUSEHOLD_SIZES), count, p=list(HOUSEHOLD_SIZES.values()))
    house = np.repeat(np.arange(count), sizes)[:count]
    place = np.arange(count) - np.searchsorted(house, house)
    street = house // HOUSES_A_STREET
    suburb = street // STREETS_A_SUBURB
    own, family = _popular(random, SURNAMES, count), _popular(random, SURNAMES, count)[house]
    # Days since 1970. The first two of a household are about one age, and the others a generation younger.
    born = random.integers(-13_000, 7_000, count)[house] + random.integers(-1_500, 1_500, count) + (place > 1) * 10_000
    born = np.where((place > 2) & (random.random(count) < TWINS), np.roll(born, 1), born)
    return pl.DataFrame(
        {
            "person": np.arange(count),
            "first": _words(FIRST_NAMES, 1)[_popular(random, FIRST_NAMES, count)],
            "last": _words(SURNAMES, 2)[np.where(random.random(count) < OWN_SURNAME, own, family)],
            "born": pl.Series(born, dtype=pl.Int32).cast(pl.Date),
            "postcode": 10_000 + suburb // SUBURBS_A_POSTCODE * 7,
            "house": house % HOUSES_A_STREET + 1,
            "street": _words(STREET_NAMES, 3)[_popular(random, STREET_NAMES, count)[street]] + " Road",
            "suburb": _words(int(suburb.max()) + 1, 4)[suburb],
        }
    )


def _popular(random: np.random.Generator, names: int, count: int) -> np.ndarray:
    """Names' numbers by Zipf's law: the commonest is borne by about one person in a hundred."""
    weights = 1 / (np.arange(names) + 15)
    return random.choice(names, count, p=weights / weights.sum())


def _words(count: int, seed: int) -> pl.Series:
    base = len(_SYLLABLES)
    numbers = np.random.default_rng(seed).choice(base**3, count, replace=False).tolist()
    return pl.Series(["".join(_SYLLABLES[n // base**i % base] for i in range(3)).title() for n in numbers])


def _as_recorded(random: np.random.Generator, people: pl.DataFrame) -> pl.DataFrame:
    def sometimes(share: float) -> pl.Series:
        return pl.Series(random.random(len(people)) < share)

    def mistyped(name: str) -> pl.Expr:
        column, slip = pl.col(name), pl.Series(random.integers(1, 10, len(people)))
        if name == "born":
            return (column.cast(pl.Int32) + slip * 10).cast(pl.Date)
        if people[name].dtype.is_integer():
            return column + slip
        return column.str.head(slip % 5 + 1) + "y" + column.str.slice(slip % 5 + 2)

    cells = [
        pl.when(sometimes(BLANKS)).then(None).when(sometimes(TYPOS)).then(mistyped(name)).otherwise(name).alias(name)
        for name in COLUMNS
    ]
    person = pl.col("person")
    email = pl.format("{}.{}@example.org", "first", person)
    phone = pl.format("07{}", 400_000_000 + person * 7919 % 100_000_000)
    contacts = [
        pl.when(sometimes(WITH_EMAIL)).then(email).alias("email"),
        pl.when(sometimes(WITH_PHONE)).then(phone).alias("phone"),
    ]
    return people.select("person", *cells, *contacts)
