"""RabbitMQ, with its management API. A space is a virtual host."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import httpx

from tests.servers.server import HOST, Command, Server, free_port


class RabbitMQ(Server):
    package = "rabbitmq"
    scheme, tls_scheme = "amqp", "amqps"

    @cached_property
    def _ports(self) -> dict[str, int]:
        return {name: free_port() for name in ("management", "epmd", "distribution")}

    def manage(self, method: str, path: str, body: object = None) -> Any:
        """Calls the management API, as in `manage("GET", "connections")`."""
        url = f"http://{HOST}:{self._ports['management']}/api/{path}"
        access = self.user, self.password
        response = httpx.request(method, url, json=body, auth=access, timeout=60, trust_env=False)
        return response.json() if response.raise_for_status().content else None

    def _prepare(self) -> None:
        self._write("enabled_plugins", "[rabbitmq_management].")
        self._write_settings(
            "rabbitmq.conf",
            {
                "listeners.tcp.1": f"{HOST}:{self.port}",
                "listeners.ssl.1": f"{HOST}:{self.tls_port}",
                "ssl_options.cacertfile": self.ca_file,
                "ssl_options.certfile": self.certificate_file,
                "ssl_options.keyfile": self.key_file,
                "ssl_options.verify": "verify_none",
                "management.tcp.ip": HOST,
                "management.tcp.port": self._ports["management"],
                "default_user": self.user,
                "default_pass": f"'{self.password}'",
                "vm_memory_high_watermark.absolute": f"{self.heap_mb * 2}MB",
            },
        )

    def _environment(self) -> dict[str, str]:
        debian = self.programs / "usr/lib/erlang"
        erlang = debian if debian.exists() else self.programs / "lib/erlang"
        return {
            "PATH": f"{erlang}/bin:{os.defpath}",
            "ERL_EPMD_ADDRESS": HOST,
            "ERL_EPMD_PORT": str(self._ports["epmd"]),
            # Unlike rabbitmq.conf, this also binds the short-lived node that starts epmd.
            "ERL_AFLAGS": f"-kernel inet_dist_use_interface {{{HOST.replace('.', ',')}}}",
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "+sbwt none +sbwtdcpu none +sbwtdio none",
            "RABBITMQ_NODENAME": "rabbit@localhost",
            "RABBITMQ_DIST_PORT": str(self._ports["distribution"]),
            "RABBITMQ_CONF_ENV_FILE": f"{self.folder}/config/rabbitmq-env.conf",
            "RABBITMQ_CONFIG_FILE": f"{self.folder}/config/rabbitmq.conf",
            "RABBITMQ_ADVANCED_CONFIG_FILE": f"{self.folder}/config/advanced.config",
            "RABBITMQ_ENABLED_PLUGINS_FILE": f"{self.folder}/config/enabled_plugins",
            "RABBITMQ_MNESIA_BASE": f"{self.folder}/data",
            "RABBITMQ_LOG_BASE": str(self.folder),
            "RABBITMQ_LOGS": "-",
        }

    def _command(self) -> Command:
        debian = self.programs.glob("usr/lib/rabbitmq/lib/*/sbin/rabbitmq-server")
        return [next(debian, self.programs / "lib/rabbitmq/sbin/rabbitmq-server")]

    def _probe(self) -> None:
        # The management API answers before the listeners are up.
        self.manage("GET", f"health/checks/port-listener/{self.tls_port}")
        for port in (self.port, self.tls_port):
            socket.create_connection((HOST, port)).close()

    @contextmanager
    def _space(self, name: str) -> Iterator[tuple[str, str]]:
        self.manage("PUT", f"vhosts/{name}", {})
        self.manage(
            "PUT", f"permissions/{name}/{self.user}", dict.fromkeys(("configure", "write", "read"), ".*")
        )
        try:
            yield f"{self.url}/{name}", f"{self.tls_url}/{name}"
        finally:
            self.manage("DELETE", f"vhosts/{name}")
