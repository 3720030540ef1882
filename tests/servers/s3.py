"""MinIO, an S3 server. The user and password are the access key and the secret key. A space is a bucket."""

from collections.abc import Iterator
from contextlib import contextmanager

import minio
import urllib3

from tests.servers.server import HOST, Command, HttpServer, Space


class S3(HttpServer):
    package = "minio"
    region = "us-east-1"

    def client(self) -> minio.Minio:
        return minio.Minio(
            endpoint=f"{HOST}:{self.port}",
            access_key=self.user,
            secret_key=self.password,
            secure=self.tls,
            region=self.region,
            http_client=urllib3.PoolManager(ca_certs=str(self.ca_file), retries=False, timeout=60),
        )

    def _prepare(self) -> None:
        (self.folder / "data").mkdir()

    def _environment(self) -> dict[str, str]:
        return {
            "MINIO_ROOT_USER": self.user,
            "MINIO_ROOT_PASSWORD": self.password,
            "MINIO_BROWSER": "off",
            "MINIO_UPDATE": "off",  # It would ask its makers for a newer version.
        }

    def _command(self) -> Command:
        # It speaks TLS if it finds a certificate.
        certificates = self.key_file.parent if self.tls else self.folder / "no-certificates"
        options = f"--address={HOST}:{self.port}", f"--certs-dir={certificates}", "--quiet"
        return [self.programs / "bin/minio", "server", *options, "data"]

    def _probe(self) -> None:
        self.client().list_buckets()

    @contextmanager
    def _space(self, name: str) -> Iterator[tuple[str, str]]:
        self.client().make_bucket(bucket_name=name)
        try:
            yield f"{self.url}/{name}", f"{self.tls_url}/{name}"
        finally:
            client = self.client()
            for found in list(client.list_objects(bucket_name=name, recursive=True)):
                client.remove_object(bucket_name=name, object_name=found.object_name)
            client.remove_bucket(bucket_name=name)


def s3_url(space: Space) -> str:
    server = space.server
    options = f"endpoint=https://127.0.0.1:{server.port}&ca_file={space.ca_file}"
    return f"s3://{server.user}:{server.password}@{space.name}/hub?{options}"
