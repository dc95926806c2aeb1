"""Reaching an IMAP account. The secret is fetched for each connection, and goes nowhere but to the server."""

import ipaddress
import os
import re
import ssl
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from naively.errors import NaivelyError, missing_extra

try:
    import imapclient
except ImportError:
    raise missing_extra("Filtering over IMAP", "imap") from None

SECRET_VARIABLE = "NAIVELY_IMAP_PASSWORD"
# What a connection raises when it breaks, or when the server refuses a command.
FAILURES = (OSError, imapclient.exceptions.IMAPClientError)
_TIMEOUT = 120
# The response codes of RFC 9051, 7.1, that blame the credentials, and those of a server that is busy or unwell.
_WRONG_LOGIN = r"(?i)\[(AUTHENTICATIONFAILED|AUTHORIZATIONFAILED|EXPIRED)\]|invalid credentials"
_BUSY = r"(?i)\[(ALERT|UNAVAILABLE|LIMIT|INUSE|SERVERBUG)\]|too many|try again|socket error"


class PassingFault(NaivelyError):
    """Trying again later may cure it."""


class LoginRefused(NaivelyError):
    """The server finds fault with the name or the secret."""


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
                raise PassingFault(f"The password command failed with status {done.returncode}.")
            secret = done.stdout
        elif self.secret_file:
            with open(self.secret_file, encoding="utf-8-sig", errors="replace") as file:
                secret = file.read()
        else:
            secret = os.environ.get(SECRET_VARIABLE, "")
        if not (secret := secret.partition("\n")[0].removesuffix("\r")):
            raise (PassingFault if self.secret_command else LoginRefused)(
                f"There is no password. Set {SECRET_VARIABLE}, or give --password-file or --password-command."
            )
        return secret

    def _is_local(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    def connect(self, log: Callable[[str], None]) -> Any:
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
            welcome = str(log_in(self.user, secret))
        except imapclient.exceptions.LoginError as error:
            client.shutdown()
            refusal = f"{self.host} refused the login of {self.user}: {_words(str(error), secret)}."
            if re.search(_BUSY, str(error)) and not re.search(_WRONG_LOGIN, str(error)):
                raise PassingFault(refusal) from None
            raise LoginRefused(f"{refusal} Check the password or token.") from None
        if "[ALERT]" in welcome:
            log(f"{self.host} says: {_words(welcome, secret)}.")
        return client


def _words(reply: str, secret: str) -> str:
    """A server's reply, out of the Python spelling of bytes in which the library passes it on."""
    return re.sub(r"""^\[?b['"]|['"]\]?$""", "", reply).replace(secret, "***").rstrip(".")
