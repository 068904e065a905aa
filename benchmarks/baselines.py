"""Two yardsticks that are not alignments: Polars on the same files, and gmpy2's RSA signatures."""

import json
import secrets
import sys
import time

import gmpy2
from cryptography.hazmat.primitives.asymmetric import rsa
from inputs import Inputs
from results import Measure, RunFailed
from runs import PROGRAMS, empty_folder, total
from supervisor import Command, supervise

SIGNATURE_SAMPLE = 1000


def floor(inputs: Inputs) -> Measure:
    """Every party at once merely reads its file, and writes as many rows as are common in a random order."""
    folder = empty_folder(inputs, "floor")
    program = [sys.executable, str(PROGRAMS / "floor_party.py")]
    commands = [
        Command(f"p{party}", [*program, str(path), str(inputs.job.common), f"out{party}.csv", f"p{party}.json"])
        for party, path in enumerate(inputs.paths)
    ]
    measure = total(supervise(commands, folder, inputs.job.limit, {}))
    measure.phases = {"Polars floor": json.loads((folder / "p0.json").read_text())["seconds_by_phase"]}
    return measure


def signature_seconds() -> float:
    """One core's time for an RSA-2048 signature by the Chinese remainder theorem with gmpy2.powmod, as in FATE 1.x."""
    key = rsa.generate_private_key(65537, 2048).private_numbers()
    p, q, dp, dq, q_inverse = map(gmpy2.mpz, (key.p, key.q, key.dmp1, key.dmq1, key.iqmp))
    messages = [gmpy2.mpz(secrets.randbelow(key.public_numbers.n)) for _ in range(SIGNATURE_SAMPLE)]
    start = time.perf_counter()
    for message in messages:
        at_p, at_q = gmpy2.powmod(message, dp, p), gmpy2.powmod(message, dq, q)
        signature = at_q + q * (q_inverse * (at_p - at_q) % p)
    seconds = time.perf_counter() - start
    if gmpy2.powmod(signature, 65537, p * q) != messages[-1]:
        raise RunFailed("the baseline's signature is wrong")
    return seconds / SIGNATURE_SAMPLE
