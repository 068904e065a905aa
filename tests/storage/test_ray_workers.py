"""A cluster and an S3 server, together in a network that holds only loopback."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import pytest
from support.cluster import Namespace
from support.s3 import environment, s3_server

import blindalign
from blindalign.storage.buckets import inputs, outputs


def test_workers_read_and_write_objects_themselves(tmp_path):
    if not shutil.which("weed"):
        pytest.skip("SeaweedFS is not installed")
    with Namespace() as namespace:
        paths = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(Path(__file__).parents[1])]))
        settings = {name: value for name, value in os.environ.items() if name != "RAY_ADDRESS"}
        settings |= {"PYTHONPATH": paths, "RAY_TMPDIR": str(namespace.folder)}
        subprocess.run([*namespace.enter, sys.executable, __file__], env=settings, cwd=tmp_path, check=True)


def drive():
    from concurrent.futures import ThreadPoolExecutor

    fetched, fetch = [], inputs.ObjectFile.fetch

    def counted(file, offset, size):
        fetched.append(size)
        return fetch(file, offset, size)

    with s3_server() as bucket:
        os.environ.update(environment(bucket.port))
        for part in range(3):
            bucket.put(f"in/{part}.csv", "id,pad\n" + "".join(f"k{part}-{n},{'x' * 1000}\n" for n in range(6000)))
        with (
            patch.object(inputs.ObjectFile, "fetch", counted),
            patch.object(outputs._Part, "publish", side_effect=AssertionError("the driver wrote a part")),
            ThreadPoolExecutor() as pool,
            blindalign.Host() as host,
        ):
            guest = pool.submit(blindalign.join, host.invites["guest"], ["k0-1", "k2-5999", "other"])
            host.align(bucket.url("in"), "id", engine="ray", threads=1, keep=False, out=bucket.url("out/*.csv"))
        assert bucket.objects()[3:] == ["out/_SUCCESS", "out/part-000000.csv"]
        written = [line.partition(",")[0] for line in bucket.get("out/part-000000.csv").decode().split()]
        assert written == ["id", *guest.result().table] and len(written) == 3
        assert sum(fetched) < 3 << 20, "the driver reads no more than a header"


if __name__ == "__main__":
    drive()
