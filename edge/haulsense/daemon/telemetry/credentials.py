"""Loads the broker's TLS settings and password, so that an invalid setting fails at the start."""

import ssl
import stat
from pathlib import Path
from typing import NamedTuple

from haulsense.config import MqttConfig
from haulsense.errors import InputError, format_os_error

MAX_PASSWORD_BYTES = 65_535  # MQTT's limit


class Credentials(NamedTuple):
    tls_context: ssl.SSLContext | None
    password: str | None


def load_credentials(config: MqttConfig) -> Credentials:
    password = None
    if config.password_file:
        _validate_secret_file("password_file", config.password_file)
        try:
            password = Path(config.password_file).read_text(encoding="utf-8-sig").rstrip("\r\n")
        except UnicodeDecodeError as error:
            raise InputError(f"{config.password_file} is not UTF-8 text; save it as UTF-8") from error
        if not password or "\n" in password or len(password.encode()) > MAX_PASSWORD_BYTES:
            raise InputError(f"{config.password_file} must contain the password alone, on one line")
    return Credentials(_build_tls_context(config) if config.tls else None, password)


def _build_tls_context(config: MqttConfig) -> ssl.SSLContext:
    # Verifies the chain and the host name. `create_default_context` also rejects a private CA without
    # a key usage extension, which is what `openssl req -x509` creates.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        context.load_verify_locations(config.ca_file) if config.ca_file else context.load_default_certs()
    except OSError as error:
        raise InputError(
            f"cannot load mqtt.ca_file {config.ca_file} ({error.strerror}); specify a PEM certificate"
        ) from error
    if config.certificate_file and config.key_file:
        _validate_secret_file("key_file", config.key_file)
        try:
            context.load_cert_chain(config.certificate_file, config.key_file, password="")
        except OSError as error:
            raise InputError(
                f"cannot load mqtt.certificate_file {config.certificate_file} ({error.strerror}); "
                "specify a PEM certificate, and its unencrypted key as mqtt.key_file"
            ) from error
    return context


def _validate_secret_file(setting: str, path: str) -> None:
    try:
        mode = Path(path).stat().st_mode
    except OSError as error:
        raise InputError(f"cannot read mqtt.{setting} {format_os_error(error)}") from error
    if mode & stat.S_IRWXO:
        raise InputError(f"mqtt.{setting} is accessible to all users; run: chmod o= {path}")
