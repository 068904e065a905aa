import hashlib
import io
import json

import polars as pl
import pytest
from support.guides import blocks, follow, type_in
from support.processes import Parties
from support.relay import free_port
from support.tables import saved

PAGE = "docs/guides/scheduled.md"


def test_the_guide_to_a_nightly_run_works_as_printed(bucket, tmp_path):
    bucket.put("customers/part-0.csv", "email,balance\nana@example.org,120\nben@example.org,45\n")
    bucket.put("customers/part-1.csv", "email,balance\ncy@example.org,300\n")
    bucket.put("customers/_SUCCESS", "")
    saved(tmp_path, "mail\ncy@example.org\nana@example.org\n", "subscribers.csv")
    here = {"s3://bank-data/": bucket.url(), "psi.bank.example:7443": f"127.0.0.1:{free_port()}"}
    with Parties(tmp_path) as parties:
        follow(parties, PAGE, instead=here)
        written, report = bucket.get("aligned.parquet"), json.loads(bucket.get("reports/last.json"))
        assert (
            pl.read_parquet(io.BytesIO(written))["email"].to_list()
            == pl.read_csv(tmp_path / "aligned.csv")["mail"].to_list()
        )
        assert report["outputs"][0]["sha256"] == hashlib.sha256(written).hexdigest()
        assert "2 file" in report["inputs"][0]["hashed"] and b"agreement 14" in bucket.get("reports/last.html")

        # The next night, the partner's export is cut short.
        saved(tmp_path, "mail\ncy@example.org\n", "subscribers.csv")
        with pytest.raises(AssertionError):
            type_in(parties, blocks(PAGE)[-1].replace("s3://bank-data/", bucket.url()))
        assert parties.finish()[-2:] == [3, 3]
    assert bucket.get("aligned.parquet") == written and not bucket.unfinished_uploads()
    assert json.loads(bucket.get("reports/last.json"))["status"] == "failed"
