"""A mosquitto broker on loopback, with TLS, passwords and a persistent subscriber."""

import getpass
import json
import socket
import subprocess
from contextlib import ExitStack, suppress

from tests.cli.test_failures import wait_until

HOST = "127.0.0.1"
USERNAME, PASSWORD = "gateway", "correct horse"


def find_free_port():
    with socket.create_server((HOST, 0)) as server:
        return server.getsockname()[1]


def create_certificate(directory, name, *options):
    command = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc"]
    command += ["-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.crt", *options]
    subprocess.run(command, cwd=directory, check=True, capture_output=True)


class Broker(ExitStack):
    def __init__(self, directory, program, extra_settings=""):
        super().__init__()
        self.directory, self.port, self._program = directory, find_free_port(), program
        self.records_path = directory / "records.txt"
        directory.mkdir()
        create_certificate(directory, "ca")
        signing_options = ("-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE")
        create_certificate(directory, "server", *signing_options, "-addext", f"subjectAltName=IP:{HOST}")
        create_certificate(directory, "client", *signing_options)
        (directory / "password").write_text(f"{PASSWORD}\n")
        (directory / "password").chmod(0o600)
        command = ["mosquitto_passwd", "-b", "-c", "passwords", USERNAME, PASSWORD]
        subprocess.run(command, cwd=directory, check=True, capture_output=True)
        (directory / "mosquitto.conf").write_text(
            f"user {getpass.getuser()}\npassword_file passwords\n"
            "persistence true\nautosave_on_changes true\nautosave_interval 1\n"
            f"listener {self.port} {HOST}\ncafile ca.crt\ncertfile server.crt\nkeyfile server.key\n"
            f"{extra_settings}\n"
        )

    def __enter__(self):
        self.start_process()
        return self

    def start_process(self):
        self._process = self._start_child([self._program, "-c", "mosquitto.conf"], stderr=subprocess.DEVNULL)
        wait_until(self._is_listening)

    def kill_process(self):
        self._process.kill()
        self._process.wait()

    def start_subscriber(self):
        """Append all messages to `records_path`. mosquitto_sub exits if the broker dies, so call it again."""
        command = ["mosquitto_sub", "-h", HOST, "-p", str(self.port), "--cafile", "ca.crt"]
        command += ["-u", USERNAME, "-P", PASSWORD, "-t", "haulsense/#"]
        command += ["-q", "1", "-c", "-i", "back-end", "-v"]
        if not self.records_path.exists():  # creates the persistent session before any message
            subprocess.run([*command, "-E"], cwd=self.directory, check=True, timeout=30)
        return self._start_child(command, stdout=self.enter_context(self.records_path.open("ab")))

    def read_records(self):
        lines = self.records_path.read_text().split("\n")[:-1]
        return [json.loads(line.partition(" ")[2]) for line in lines]

    def get_settings(self):
        return {
            "host": HOST,
            "port": self.port,
            "ca_file": str(self.directory / "ca.crt"),
            "username": USERNAME,
            "password_file": str(self.directory / "password"),
        }

    def write_config(self, truck):
        path = self.directory / f"{truck}.toml"
        settings = "".join(f"{name} = {json.dumps(value)}\n" for name, value in self.get_settings().items())
        path.write_text(f'[fleet]\ntruck = "{truck}"\n[mqtt]\n{settings}')
        return path

    def _start_child(self, command, **options):
        process = self.enter_context(subprocess.Popen(command, cwd=self.directory, **options))
        self.callback(process.kill)
        return process

    def _is_listening(self):
        with suppress(ConnectionRefusedError), socket.create_connection((HOST, self.port)):
            return True
        return False
