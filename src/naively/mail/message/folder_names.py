"""What a mail folder is for, by the names that mail programs and providers give it."""

import re
from functools import cache

INBOX, JUNK, TRASH, SENT, ARCHIVE = "inbox", "junk", "trash", "sent", "archive"
_NAMES = {
    JUNK: r"junk([ _-]?e?-?mail)?|spam|bulk([ _-]?mail)?|spamverdacht|(courrier )?ind.{1,5}sirables?|correo no deseado"
    r"|posta indesiderata|ongewenste e-mail|lixo eletr.{1,5}nico",
    TRASH: r"trash|bin|deleted([ _-](items|messages))?|papierkorb|gel.{1,5}schte (elemente|objekte)|corbeille"
    r"|.{1,5}l.{1,5}ments supprim.{1,5}s|papelera|elementos eliminados|cestino|prullenbak|lixeira",
    SENT: r"sent([ _-](items|mail|messages))?|gesendet(e (elemente|objekte))?|(.l.ments )?envoy.s|(elementos )?enviados"
    r"|posta inviata|verzonden( items)?",
    ARCHIVE: r"archiv(e|es|o|io)?|archief",
}


@cache
def _any_name() -> re.Pattern[str]:
    return re.compile("|".join(f"(?P<{role}>{names})" for role, names in _NAMES.items()), re.IGNORECASE)


def role_of(name: str) -> str | None:
    """Of one level of a folder's name. Accented letters may stand as IMAP encodes them."""
    return found.lastgroup if (found := _any_name().fullmatch(name)) else None
