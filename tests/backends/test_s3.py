"""S3, against a mock on loopback, with the endpoint, region and dummy keys all given."""

import os

import pyarrow.fs
import pytest

pytestmark = pytest.mark.usefixtures("short_searches")


@pytest.fixture
def bucket(parts, monkeypatch):
    # moto is slow to import, so only the pytest worker that gets these tests loads it.
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer(ip_address="127.0.0.1", port=0, verbose=False)
    server.start()
    endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_REGION": "us-east-1",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }.items():
        monkeypatch.setenv(name, value)
    s3 = pyarrow.fs.S3FileSystem(
        endpoint_override=endpoint,
        region="us-east-1",
        access_key="dummy",
        secret_key="dummy",
        allow_bucket_creation=True,
    )
    s3.create_dir("pools/val")
    pyarrow.fs.copy_files(str(parts), "pools/val", destination_filesystem=s3)
    yield "s3://pools/val"
    server.stop()


def test_files_and_folders_on_s3(prune, parts, bucket):
    local, remote = (prune.json("select", source, "--folds", 2) for source in (parts, bucket))
    assert (remote["models"], remote["estimate"]) == (local["models"], local["estimate"])
    groups = prune("group", f"{bucket}/3.parquet").stdout
    assert prune.json("rank", input=groups)["source"]["path"] == f"{bucket}/3.parquet"
    assert "no such file" in prune.error("select", f"{bucket}/absent.parquet")


def test_without_keys_only_a_public_file_is_served(prune, bucket, monkeypatch):
    import boto3

    owner = boto3.Session().client("s3", endpoint_url=os.environ["AWS_ENDPOINT_URL"])
    owner.put_object_acl(Bucket="pools", Key="val/3.parquet", ACL="public-read")
    owner.put_object_acl(Bucket="pools", Key="val/4.parquet", ACL="private")
    monkeypatch.setenv("AWS_NO_SIGN_REQUEST", "YES")
    assert len(prune.json("diversity", f"{bucket}/3.parquet")["models"]) == 10
    message = prune.error("diversity", f"{bucket}/4.parquet")
    assert "ACCESS_DENIED" in message
    assert "damaged" not in message
