"""Reaching an IMAP account. The secret is fetched for each connection, and goes nowhere but to the server."""

import ipaddress
import os
import ssl
import subprocess
from dataclasses import dataclass
from typing import Any

from naively.errors import NaivelyError, listing, missing_extra

try:
    import imapclient
except ImportError:
    raise missing_extra("Filtering over IMAP", "imap") from None

SECRET_VARIABLE = "NAIVELY_IMAP_PASSWORD"
# What a connection raises when it breaks, or when the server refuses a command.
FAILURES = (OSError, imapclient.exceptions.IMAPClientError)
_TIMEOUT = 120


@dataclass(frozen=True)
class Account:
    host: str
    user: str
    port: int | None = None
    security: str = "tls"
    ca_file: str | None = None
    secret_file: str | None = None
    secret_command: str | None = None
    is_oauth: bool = False

    def _secret(self) -> str:
        if self.secret_command:
            done = subprocess.run(self.secret_command, shell=True, stdout=subprocess.PIPE, text=True)
            if done.returncode:
                raise NaivelyError(f"The password command failed with status {done.returncode}.")
            secret = done.stdout
        elif self.secret_file:
            with open(self.secret_file, encoding="utf-8-sig", errors="replace") as file:
                secret = file.read()
        else:
            secret = os.environ.get(SECRET_VARIABLE, "")
        if not (secret := secret.partition("\n")[0].removesuffix("\r")):
            raise NaivelyError(
                f"There is no password. Set {SECRET_VARIABLE}, or give --password-file or --password-command."
            )
        return secret

    def _is_local(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    def connect(self) -> Any:
        if self.security == "none" and not self._is_local():
            raise NaivelyError("--security none would send the password in the clear. It is only for this machine.")
        secret, context = self._secret(), ssl.create_default_context(cafile=self.ca_file)
        try:
            client = imapclient.IMAPClient(
                self.host, self.port, ssl=self.security == "tls", ssl_context=context, timeout=_TIMEOUT
            )
            if self.security == "starttls":
                client.starttls(context)
        except ssl.SSLCertVerificationError as error:
            cure = "If it is signed by an authority of your own, give --ca-file."
            raise NaivelyError(
                f"The certificate of {self.host} cannot be trusted: {error.verify_message}. {cure}"
            ) from None
        try:
            log_in = client.oauth2_login if self.is_oauth else client.login if secret.isascii() else client.plain_login
            log_in(self.user, secret)
        except imapclient.exceptions.LoginError as error:
            client.shutdown()
            if "UNAVAILABLE" in str(error):
                raise ConnectionError("the server cannot check passwords for now") from None
            raise NaivelyError(f"{self.host} refused the login of {self.user}. Check the password or token.") from None
        return client


def junk_folder(client: Any, given: str | None, inbox: str) -> str:
    junk = _find_junk(client, given, inbox)
    if junk.casefold() == inbox.casefold():
        raise NaivelyError(f"{junk} cannot be both the Inbox and the junk folder. Check --inbox and --junk.")
    return junk


def _find_junk(client: Any, given: str | None, inbox: str) -> str:
    if given and client.folder_exists(given):
        return given
    if not given and (found := client.find_special_folder(rb"\Junk")):
        return str(found)
    folders = [name for _, _, name in client.list_folders() if name != inbox]
    raise NaivelyError(f"There is no folder {given or 'for junk'}. Name one of {listing(folders)} with --junk.")
