import gzip
import hashlib
import itertools
import json
import os
import pickle
import random
import re
import signal
import socket
import subprocess
import sys

import polars as pl
import pytest
from deltalake import DeltaTable, write_deltalake
from support.processes import Parties, wait_until
from support.s3 import SECRET
from support.tables import CANARY, deliver, frame_of, refusal, saved

import blindalign
from blindalign.errors import InputError
from blindalign.storage import Location, create_file, find_file
from blindalign.storage.buckets.client import explain

TABLE = "id,note\n007,Zoë\nb,0.50\n"
ROWS = [("007", "Zoë"), ("b", "0.50")]
#: Several ranges to read, and several parts and a remainder to write.
LARGE = random.Random(0).randbytes(1 << 20) * 21 + b"the end"


@pytest.fixture
def table(tmp_path):
    return saved(tmp_path, TABLE)


def nothing_left(bucket, *kept):
    wait_until(lambda: bucket.objects() == list(kept) and not bucket.unfinished_uploads(), "the cleanup")
    return True


def from_the(number, method, answer):
    """A fault from that request of the method on."""
    count = itertools.count(1)
    return lambda asked, *_: answer if asked == method and next(count) >= number else None


@pytest.mark.parametrize("name", ["a.csv", "a.tsv.gz", "a.jsonl.zst", "a.parquet", "a.arrow", "a.xlsx", "a/*.parquet"])
def test_every_format_goes_out_and_comes_in(bucket, table, name):
    deliver(table, bucket.url(name))
    assert sorted(frame_of(bucket.url(name)).rows()) == ROWS
    assert nothing_left(bucket, *(["a/_SUCCESS", "a/part-000000.parquet"] if "*" in name else [name]))


def test_folders_and_patterns_are_listed_as_on_a_disk(bucket):
    for key in ("t/y=1/part-10.csv", "t/y=1/part-2.csv", "t/y=a b%25é/[1].csv", "t/_temporary/0/x.csv", "t2/x.csv"):
        bucket.put(key, f"id\n{key}\n")
    bucket.put("t/_SUCCESS", "{}")
    bucket.put("t/y=1/q.csv.gz", gzip.compress(b"id\npacked\n"))
    listed = ["t/y=1/part-2.csv", "t/y=1/part-10.csv", "packed", "t/y=a b%25é/[1].csv"]
    for given in ("t", "t/", "t/**/*.csv*", "t/y=*"):
        assert frame_of(bucket.url(given))["id"].to_list() == listed
    assert frame_of(bucket.url("t/*/part-?.csv")).rows() == [(listed[0], "1")]
    assert frame_of(bucket.url(listed[3])).rows() == [(listed[3],)]
    bucket.put("t/.hoodie/hoodie.properties", "x")
    assert "Hudi" in refusal(bucket.url("t/y=1/*.csv"))


def test_each_small_object_is_fetched_once(bucket, relay):
    for number in range(60):
        bucket.put(f"t/{number:02}.csv", f"id\n{number}\n")
    assert frame_of(bucket.url("t"))["id"].to_list() == list(map(str, range(60)))
    assert sum(method == "GET" and path.endswith(".csv") for method, path, _ in relay.seen) == 60


def test_a_delta_table_in_a_bucket(bucket, relay, tmp_path):
    write_deltalake(tmp_path, pl.DataFrame({"id": ["a", CANARY]}).to_arrow())
    DeltaTable(tmp_path).delete("id <> 'a'")
    for file in filter(os.path.isfile, tmp_path.rglob("*")):
        bucket.put(f"t/{file.relative_to(tmp_path)}", file.read_bytes())
    assert frame_of(bucket.url("t")).rows() == [("a",)]
    assert "Delta" in refusal(bucket.url("t/*.parquet"))
    relay.fault = lambda method, path, _: 503 if path.endswith(".parquet") else None
    assert "503" in refusal(bucket.url("t"))


def test_a_large_object_is_hashed_as_it_is_read_once_and_in_ranges(bucket, relay):
    with create_file(bucket.url("large"), hashed=True) as output:
        for start in range(0, len(LARGE), 3_000_000):
            output.write(LARGE[start : start + 3_000_000])
        output.sync()
        assert not bucket.objects() and bucket.unfinished_uploads()
        output.publish()
    file = find_file(bucket.url("large"))
    file.start_hashing()
    relay.seen.clear()
    assert b"".join(file.chunks(1_500_000, 100)) == LARGE[100:]
    expected = {"name": bucket.url("large"), "bytes": len(LARGE), "sha256": hashlib.sha256(LARGE).hexdigest()}
    assert file.record() == output.record() == expected
    sizes = [size for *_, size in relay.seen]
    assert sum(sizes) == len(LARGE) and max(sizes) <= 4 << 20
    assert pickle.loads(pickle.dumps(file)).read(len(LARGE) - 7) == b"the end"


@pytest.mark.parametrize("change", ["same size", "shorter", "deleted", "condition ignored"])
def test_an_object_that_changes_is_never_mixed(bucket, relay, change):
    file = find_file(bucket.put("t", b"a" * 600_000))
    assert file.read(0, 1) == b"a"
    bucket.delete("t") if change == "deleted" else bucket.put("t", b"b" * (5 if change == "shorter" else 600_000))
    if change == "condition ignored":
        # Without its signature the request is anonymous, which this server allows.
        relay.fault = lambda method, path, headers: (
            headers.__delitem__("if-match") or headers.__delitem__("authorization")
        )
    for handle in (file, pickle.loads(pickle.dumps(file))):
        with pytest.raises(InputError, match="changed while it was read"):
            handle.read(500_000)


def test_what_is_missing_or_refused_is_named(bucket, table, monkeypatch):
    url = bucket.put("t.csv", TABLE)
    assert "does not exist" in refusal(bucket.url("other.csv"))
    assert "no files" in refusal(bucket.url("other/*.csv"))
    for words in (
        ["s3://absent/t.csv"],
        ["s3://absent/*.csv"],
        [table, "s3://absent/t.csv"],
        [table, "s3://absent/t/*.csv"],
    ):
        assert "no such bucket" in refusal(*words)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "reader")
    for out in ("out.csv", "out/*.csv"):
        assert "refuses these credentials" in refusal(url, bucket.url(out))
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", f"{CANARY}-wrong")
    for given in (url, bucket.url("*.csv"), bucket.url()):
        assert "refuses these credentials" in refusal(given)
    monkeypatch.setenv("AWS_ALLOW_HTTP", "false")
    assert "AWS_ALLOW_HTTP" in refusal(url)
    monkeypatch.setenv("AWS_ALLOW_HTTP", "true")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://a:{CANARY}@127.0.0.1:{closed.getsockname()[1]}")
        assert "connection to the store failed" in refusal(url)
    assert nothing_left(bucket, "t.csv")


def test_credentials_that_are_limited_to_a_folder_are_enough(bucket, relay):
    """S3 refuses them a listing of anything above it, and an object that does not exist."""
    bucket.put("in/t.csv", TABLE)

    def policy(method, path, _):
        outside = "list-type" in path and f"prefix={bucket.prefix[:-1]}%2F" not in path
        return 403 if outside or (method == "HEAD" and path.split(bucket.prefix)[-1] not in bucket.objects()) else None

    relay.fault = policy
    deliver(bucket.url("in"), bucket.url("out.csv"))
    assert bucket.objects() == ["in/t.csv", "out.csv"]


def test_a_failure_to_find_credentials_is_told_from_a_failing_store():
    error = Exception("Error performing PUT http://HOST/latest/api/token in 1s - HTTP error: error sending request")
    assert "AWS_ACCESS_KEY_ID" in explain("read", Location.of("s3://a/b"), error).cure


@pytest.mark.parametrize(("fault", "cause"), [(500, "status 500"), ("cut", "connection"), ("stall", "in time")])
def test_a_store_that_fails_in_the_middle_of_a_read(bucket, relay, monkeypatch, fault, cause):
    url = bucket.put("t.csv", "id,pad\n" + f"{CANARY},{'x' * 1000}\n" * 5000)
    monkeypatch.setenv("AWS_TIMEOUT", "1s" if fault == "stall" else "30s")
    # A body that is cut is asked for again from where it ended.
    relay.fault = lambda method, path, headers: (
        fault if int(headers.get("range", "bytes=0-")[6:].split("-")[0]) > 4e6 else None
    )
    message = refusal(url)
    assert f"Cannot read {url}" in message and cause in message


def test_a_passing_fault_is_retried(bucket, relay, table):
    failed = set()
    relay.fault = lambda *request: None if request[:2] in failed else failed.add(request[:2]) or 503
    deliver(bucket.put("t.csv", TABLE), bucket.url("out.csv"))
    assert sorted(bucket.get("out.csv").decode().split()) == sorted(TABLE.split())


@pytest.mark.parametrize(("fault", "content"), [(500, b"small"), ("stall", b"small"), (500, LARGE)], ids=range(3))
def test_a_store_that_fails_in_the_middle_of_a_write_does_so_before_the_commit(
    bucket, relay, monkeypatch, fault, content
):
    bucket.put("out", "earlier")
    monkeypatch.setenv("AWS_TIMEOUT", "1s" if fault == "stall" else "30s")
    relay.fault = from_the(2 if content is LARGE else 1, "PUT", fault)
    with (
        create_file(bucket.url("out"), force=True) as output,
        pytest.raises(InputError, match="Cannot write s3") as caught,
    ):
        output.write(content)
        output.sync()
    assert CANARY not in str(caught.value) and nothing_left(bucket, "out") and bucket.get("out") == b"earlier"


def test_a_failure_to_publish_takes_back_the_other_output(bucket, relay, table):
    relay.fault = lambda method, path, _: 500 if method == "POST" and "out.csv?uploadId" in path else None
    assert "status 500" in refusal(table, bucket.url("out.csv"), bucket.url("rest/*.csv"))
    assert nothing_left(bucket)


@pytest.mark.parametrize("name", ["out.csv", "out/*.csv"])
def test_only_force_replaces_an_output(bucket, table, tmp_path, name):
    deliver(table, bucket.url(name))
    assert "force=True" in refusal(table, bucket.url(name))
    assert "is the input" in refusal(bucket.url(name), bucket.url(name), force=True)
    if "*" in name:
        bucket.put("out/part-000007.csv", "id,note\nstale,1\n")
    deliver(saved(tmp_path, "id\nb\n", "new.csv"), bucket.url(name), force=True)
    assert frame_of(bucket.url(name)).rows() == [("b",)]
    bucket.put("out/thesis.txt", "mine")
    assert "other files" in refusal(table, bucket.url("out/*.csv"), force=True)


def test_an_object_that_came_meanwhile_is_not_replaced(bucket):
    with create_file(bucket.url("out")) as output:
        output.write(b"ours")
        output.sync()
        bucket.put("out", "theirs")
        with pytest.raises(InputError, match="already exists"):
            output.publish()
    assert nothing_left(bucket, "out") and bucket.get("out") == b"theirs"


def test_a_folder_that_cannot_be_replaced_is_the_earlier_one_or_none(bucket, relay, table):
    earlier = ["out/_SUCCESS", "out/part-000000.csv", "out/part-000001.csv"]
    for key in earlier:
        bucket.put(key, "id\nearlier\n")
    relay.fault = lambda method, path, headers: 500 if "x-amz-copy-source" in headers else None
    assert "status 500" in refusal(table, bucket.url("out/*.csv"), force=True)
    assert nothing_left(bucket, *earlier) and bucket.get(earlier[1]) == b"id\nearlier\n"
    relay.fault = lambda method, path, _: 500 if method == "PUT" and path.endswith("_SUCCESS") else None
    assert "status 500" in refusal(table, bucket.url("out/*.csv"), force=True)
    assert nothing_left(bucket)


def test_a_folder_that_is_half_published_is_not_read(bucket):
    bucket.put("out/part-000000.csv", TABLE)
    bucket.put("out/.blindalign-00.partial/part-000001.csv", TABLE)
    assert "still writing" in refusal(bucket.url("out"))


HOLDER = """
import sys, time
from blindalign.storage import Location, create_file
from blindalign.storage.access import create_folder
folder = create_folder(Location.of(sys.argv[1] + "parts"), False, "part")
part, file = folder.parts.create("part", "", False), create_file(sys.argv[1] + "out")
for output in (part, file):
    output.write(b"rows")
    output.sync()
part.publish()
print(flush=True)
time.sleep(300)
"""


def test_a_killed_process_leaves_nothing(bucket):
    with subprocess.Popen([sys.executable, "-c", HOLDER, bucket.url()], stdout=subprocess.PIPE) as holder:
        try:
            assert holder.stdout.readline() and bucket.objects() and bucket.unfinished_uploads() == ["out"]
        finally:
            holder.kill()
    assert nothing_left(bucket)


def test_a_party_whose_store_fails_exits_with_2_and_nobody_has_an_output(bucket, relay, tmp_path):
    url = bucket.put("t.csv", TABLE)
    relay.fault = lambda method, path, _: 403 if method == "PUT" and "host.csv" in path else None
    with Parties(tmp_path) as parties:
        host = parties.host(url, "--out", bucket.url("host.csv"), "--report", bucket.url("host.html"))
        guest = parties.join("guest", url, "--out", bucket.url("guest/*.csv"))
        assert parties.finish() == [2, 3]
    page = bucket.get("host.html").decode()
    assert "refuses these credentials" in host.said and host.report["status"] == "failed"
    assert not re.search(f"{SECRET}|Signature", host.said + guest.said + page + json.dumps(host.report))
    assert nothing_left(bucket, "host.html", "t.csv")


def test_ctrl_c_ends_a_party_whose_store_has_stalled(bucket, relay, tmp_path):
    url, asked = bucket.put("t.csv", TABLE), []
    relay.fault = lambda *request: asked.append(request) or "stall"
    with Parties(tmp_path) as parties:
        party = parties.start("party", "inspect", url, "--key", "id")
        party.wait_for(lambda: asked, "a request")
        party.popen.send_signal(signal.SIGINT)
        assert party.finish() in (130, -signal.SIGINT) and len(asked) == 1


def test_a_rehearsal_and_its_report_in_a_bucket(bucket):
    tables = [bucket.put("in/a.csv", TABLE), bucket.put("in/b.csv", "id\nb\nc\n")]
    blindalign.rehearse(tables, "id", out_dir=bucket.url("out"), report=bucket.url("run.json"))
    report, written = json.loads(bucket.get("run.json")), bucket.get("out/a.csv")
    assert written == b"id,note\nb,0.50\n" and bucket.get("out/b.csv") == b"id\nb\n"
    for field, name, content in (("inputs", tables[0], TABLE.encode()), ("outputs", bucket.url("out/a.csv"), written)):
        assert report[field] == [{"name": name, "bytes": len(content), "sha256": hashlib.sha256(content).hexdigest()}]
    blindalign.rehearse(tables, "id", report=bucket.url("run.json"))
    with pytest.raises(InputError, match="not an earlier report"):
        blindalign.rehearse(tables, "id", report=bucket.put("mine.json", "{}"))


def test_without_the_extra_the_cure_is_given(bucket, monkeypatch):
    monkeypatch.setitem(sys.modules, "obstore.store", None)
    assert "pip install '.[cloud]'" in refusal(bucket.url("t.csv"))
