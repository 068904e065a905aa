"""What the key options say: the columns, their kinds and the passes. Checked before any table is read, and light."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, islice
from typing import get_args

from blindalign.errors import InputError, spell
from blindalign.options import Duplicates, KeyOptions
from blindalign.options.kinds import KINDS
from blindalign.tables.headers import fold

#: Raised whenever a table could give other keys than before, so that two releases never differ in silence.
RULES_VERSION = 2
MOST_PASSES = 256


@dataclass(frozen=True)
class KeyPart:
    """One column of a key. An empty name means the only column of a list or array."""

    name: str
    kind: str | None = None


@dataclass(frozen=True)
class Pass:
    """The columns that must agree in one pass, by their places among the key columns."""

    columns: tuple[int, ...]
    #: Whether `agree` made it, so that it may be too weak for a table.
    subset: bool = False


@dataclass(frozen=True)
class Plan:
    """Every column that the options name, those of `key` first, and the passes over them in their order."""

    parts: tuple[KeyPart, ...]
    passes: tuple[Pass, ...]
    personal: tuple[int, ...]

    @property
    def keys(self) -> list[Pass]:
        """The passes that the user spelled out: the key, and each further one."""
        return [one for one in self.passes if not one.subset]


def parse_part(text: str) -> KeyPart:
    """Split COLUMN[:KIND]. Only a kind is split off, so `dc:id` is a name; `born:date:` is the column `born:date`."""
    name, colon, kind = text.rpartition(":")
    if colon and kind.strip().lower() in KINDS:
        return KeyPart(name, kind.strip().lower())
    if colon and not kind and parse_part(name).kind:
        return KeyPart(name)
    return KeyPart(text)


def plan_of(keys: KeyOptions) -> Plan:
    """The columns and passes, once the options have been found to make sense together."""
    parts = [parse_part(text) for text in keys.key or ("",)]
    personal = _personal(keys, parts)
    passes = [Pass(tuple(range(len(parts)))), *islice(_subsets(len(parts), keys.agree, personal), MOST_PASSES)]
    for further in keys.or_key:
        passes.append(Pass(tuple(range(len(parts), len(parts) + len(further)))))
        parts += map(parse_part, further)
    plan = Plan(tuple(parts), tuple(passes), personal)
    _check_columns(keys, plan)
    _check_passes(keys, plan)
    return plan


def count_passes(keys: KeyOptions) -> int:
    """How many passes a run takes. Call it early, since it makes every check of the key options."""
    return len(plan_of(keys).passes)


def duplicates_policy(keys: KeyOptions) -> Duplicates:
    return keys.duplicates or ("drop" if keys.or_key or keys.agree else "refuse")


def key_names(keys: KeyOptions) -> list[str]:
    """The names of the columns to look for in a header."""
    return list(dict.fromkeys(part.name for part in plan_of(keys).parts if part.name))


def hints_on_name(name: str) -> list[str]:
    """What somebody probably meant by the name of a key column that does not exist."""
    hints = {
        ":": f"If you meant a kind after the colon, the kinds are {', '.join(KINDS)}.",
        ",": f"For a key of several columns, give {spell('key')} each one separately, and {spell('or_key')} as a+b.",
        "+": f"Only {spell('or_key')} joins columns with +. Give {spell('key')} each one separately.",
    }
    return [hint for mark, hint in hints.items() if mark in name]


def key_terms(keys: KeyOptions) -> dict[str, str]:
    """The first key's columns and kinds. A prepared folder records these."""
    kinds = _stated_kinds(keys)[0]
    return {"--key columns": str(len(kinds)), "--key kinds": ", ".join(kind or "none" for kind in kinds)}


def matching_terms(keys: KeyOptions) -> dict[str, str]:
    """All that the parties must agree on about keys. It holds no column's name."""
    plan, terms = plan_of(keys), key_terms(keys) | {"key rules": str(RULES_VERSION)}
    if keys.agree:
        terms["--agree"] = str(keys.agree)
        terms["--personal"] = ", ".join(f"column {place + 1}" for place in plan.personal)
    if keys.or_key:
        terms["--or-key kinds"] = ", ".join(
            "+".join(kind or "none" for kind in kinds) for kinds in _stated_kinds(keys)[1:]
        )
    return terms | {"passes": str(len(plan.passes))} if len(plan.passes) > 1 else terms


def guest_key_words(keys: KeyOptions) -> list[str]:
    """The key options for the command that a guest is told to run, with placeholders for its own columns."""
    plan = plan_of(keys)
    names = [f"YOUR_COLUMN_{number}" for number in range(1, len(plan.parts) + 1)] if plan.parts[1:] else ["YOUR_COLUMN"]
    first, *further = (
        [f"{names[place]}:{kind}" if kind else names[place] for place, kind in zip(one.columns, kinds, strict=True)]
        for one, kinds in zip(plan.keys, _stated_kinds(keys), strict=True)
    )
    pairs = [("--key", column) for column in first]
    pairs += [("--agree", str(keys.agree))] * bool(keys.agree) + [("--personal", names[i]) for i in plan.personal]
    pairs += [("--or-key", "+".join(columns)) for columns in further]
    return [word for pair in pairs for word in pair]


def _stated_kinds(keys: KeyOptions) -> list[list[str | None]]:
    """For each key, its columns' kinds. A hashed column has none, since the partner holds only hex."""
    plan = plan_of(keys)
    return [[None if keys.hash else plan.parts[place].kind for place in one.columns] for one in plan.keys]


def _personal(keys: KeyOptions, parts: list[KeyPart]) -> tuple[int, ...]:
    agree, personal = spell("agree"), spell("personal")
    if keys.agree is None:
        if keys.personal:
            raise InputError(f"{personal} has no effect without {agree}.", f"Add {agree}, or leave it out.")
        return ()
    if not 1 <= keys.agree < len(parts):
        raise InputError(
            f"{agree} must be at least 1 and less than the number of {spell('key')} columns, which is {len(parts)}.",
            "Give more key columns or a smaller number. Without it, all of them must agree.",
        )
    if not keys.personal:
        raise InputError(
            f"{agree} needs {personal}, or relatives who share a surname and an address would be paired.",
            f"Name each key column that tells relatives apart, such as the first name and the birth date: "
            f"{spell('personal', 'COLUMN')}.",
        )
    places = set()
    for name in (parse_part(text).name for text in keys.personal):
        found = [place for place, part in enumerate(parts) if part.name == name]
        found = found or [place for place, part in enumerate(parts) if fold(part.name) == fold(name)]
        if not found:
            raise InputError(
                f"{personal} names {name!r}, which is not one of the {spell('key')} columns.",
                f"Choose among {', '.join(repr(part.name) for part in parts)}.",
            )
        places.add(found[0])
    return tuple(sorted(places))


def _subsets(count: int, agree: int | None, personal: tuple[int, ...]) -> Iterator[Pass]:
    """Larger subsets first, and then in the columns' order."""
    for size in range(count - 1, (agree or count) - 1, -1):
        for columns in combinations(range(count), size):
            if not set(personal).isdisjoint(columns):
                yield Pass(columns, subset=True)


def _check_columns(keys: KeyOptions, plan: Plan) -> None:
    if keys.duplicates not in (None, *get_args(Duplicates)):
        raise InputError(f"{spell('duplicates')} must be refuse, drop, first, last or keep.")
    if keys.hash not in (None, "md5", "sha256"):
        raise InputError(f"{spell('hash')} must be md5 or sha256.")
    if not all(keys.or_key) or (len(plan.parts) > 1 and not all(part.name.strip() for part in plan.parts)):
        raise InputError(
            "Where there are several key columns, each needs its name.",
            f"Write each as in {spell('key', 'born:date')} or {spell('or_key', 'surname+born:date')}.",
        )
    if keys.hash and any(len(one.columns) > 1 for one in plan.passes):
        raise InputError(
            f"{spell('hash')} takes keys of one column.", "Give one column, or join the columns as your partner did."
        )
    # An option that did nothing would lose matches in silence.
    for name, kind in KINDS.items():
        if kind.hint and getattr(keys, kind.hint.option) is not None and name not in [p.kind for p in plan.parts]:
            raise InputError(
                f"{spell(kind.hint.option)} applies only to a key of the kind {name}.",
                f"Write {spell('key', f'COLUMN:{name}')}.",
            )


def _check_passes(keys: KeyOptions, plan: Plan) -> None:
    if len(plan.passes) > MOST_PASSES:
        raise InputError(
            f"These keys make more than {MOST_PASSES} passes, which is the limit.",
            f"Give fewer key columns, a larger {spell('agree')} or fewer further keys.",
        )
    if len(plan.passes) > 1 and keys.duplicates == "keep":
        raise InputError(
            f"{spell('duplicates', 'keep')} does not work with several passes, where a row has at most one partner.",
            f"Leave it out, or use {spell('duplicates', 'first')}.",
        )
