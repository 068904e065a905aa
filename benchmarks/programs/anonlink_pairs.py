"""Links two tables with anonlink, and prints for each threshold the pairs found and the true ones among them."""

import csv
import io
import json
import sys

import anonlink
from clkhash import clk, schema

BITS, BITS_SET = 1024, 700
NUMBERS = ("born", "postcode", "house")

settings = json.loads(sys.argv[1])
columns = settings["columns"]
features = [
    {
        "identifier": name,
        "format": {"type": "string", "encoding": "utf-8"},
        "hashing": {
            # Digits by their place, and text by pairs of letters, as in anonlink's tutorial.
            "comparison": {"type": "ngram", "n": 1 if name in NUMBERS else 2, "positional": name in NUMBERS},
            "strategy": {"bitsPerFeature": BITS_SET // len(columns)},
            "missingValue": {"sentinel": ""},
        },
    }
    for name in columns
]
config = {"l": BITS, "kdf": {"type": "HKDF", "hash": "SHA256", "keySize": 64}}
layout = schema.from_json_dict({"version": 3, "clkConfig": config, "features": features})

people, filters = [], []
for path in settings["tables"]:
    with open(path, newline="") as file:
        rows = list(csv.DictReader(file))
    text = io.StringIO()
    csv.writer(text).writerows([columns, *([row[name] for name in columns] for row in rows)])
    text.seek(0)
    people.append([row["person"] for row in rows])
    filters.append(clk.generate_clk_from_csv(text, "a shared secret", layout, progress_bar=False))

results = []
for threshold in settings["thresholds"]:
    similarity = anonlink.similarities.dice_coefficient_accelerated
    candidates = anonlink.candidate_generation.find_candidate_pairs(filters, similarity, threshold)
    pairs = [dict(group) for group in anonlink.solving.greedy_solve(candidates)]
    results.append([len(pairs), sum(people[0][pair[0]] == people[1][pair[1]] for pair in pairs)])
print(json.dumps(results))
