"""SeaweedFS as an S3-compatible server on loopback."""

import json
import secrets

import s3fs

from nightrig.service.control import free_port
from tests.support.service import plain
from tests.support.service.rest import answers, eventually


def start(processes):
    """Returns the settings that put nightrig's storage there."""
    key, secret = secrets.token_hex(8), secrets.token_hex(16)
    user = {"name": "test", "credentials": [{"accessKey": key, "secretKey": secret}], "actions": ["Admin"]}
    (processes.folder / "s3.json").write_text(json.dumps({"identities": [user]}))
    (processes.folder / "s3").mkdir()
    ports = {
        f"{part}.port{kind}": free_port() for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
    }
    options = {
        **ports,
        "ip": "127.0.0.1",
        "dir": processes.folder / "s3",
        "s3.config": processes.folder / "s3.json",
        "s3.port.iceberg": 0,
        "master.telemetry": "false",
        "master.volumeSizeLimitMB": 64,
        "volume.max": 32,
    }
    weed = plain.program("seaweedfs=4.18", "weed")
    processes.start("s3", [weed, "server", "-s3", *(f"-{name}={value}" for name, value in options.items())])
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"
    eventually(lambda: answers(endpoint), "SeaweedFS")
    s3fs.S3FileSystem(key=key, secret=secret, endpoint_url=endpoint, client_kwargs={"region_name": "us-east-1"}).mkdir(
        "results"
    )
    return {
        "NIGHTRIG_STORAGE": "s3://results/nightrig",
        "AWS_ACCESS_KEY_ID": key,
        "AWS_SECRET_ACCESS_KEY": secret,
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
