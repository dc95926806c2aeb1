"""Which of an account's folders is which."""

from dataclasses import dataclass
from typing import Any

from naively.errors import NaivelyError, listing
from naively.mail.message.folder_names import ARCHIVE, JUNK, SENT, TRASH, role_of

# RFC 6154.
_SPECIAL_USES = {JUNK: rb"\junk", SENT: rb"\sent", TRASH: rb"\trash", ARCHIVE: rb"\archive"}
_NOT_MAILBOXES = {rb"\noselect", rb"\nonexistent"}


@dataclass(frozen=True)
class Mailboxes:
    inbox: str
    junk: str
    sent: str | None
    trash: str | None
    archives: list[str]
    # Gmail's All Mail is its archive, but the Inbox and Sent are in it too. So it is read on the first run only.
    all_mail: str | None


class _Listing:
    def __init__(self, client: Any, inbox: str) -> None:
        # Each folder's attributes and the levels of its name, which some servers put beneath INBOX.
        self._folders: dict[str, tuple[set[bytes], list[str]]] = {}
        for attributes, delimiter, name in client.list_folders():
            levels = name.split(delimiter.decode()) if delimiter else [name]
            is_beneath = len(levels) > 1 and (levels[0].upper() == "INBOX" or levels[0].startswith("["))
            if name.casefold() != inbox.casefold():
                self._folders[name] = {attribute.lower() for attribute in attributes}, levels[is_beneath:]
        self.mailboxes = [name for name, (found, _) in self._folders.items() if found.isdisjoint(_NOT_MAILBOXES)]

    def marked(self, attribute: bytes) -> list[str]:
        return [name for name, (attributes, _) in self._folders.items() if attribute in attributes]

    def with_role(self, role: str) -> list[str]:
        """Those that the server marks so, or else those that are named so."""
        named = (name for name, (_, levels) in self._folders.items() if len(levels) == 1 and role_of(levels[0]) == role)
        return self.marked(_SPECIAL_USES[role]) or list(named)

    def first(self, role: str) -> str | None:
        return next((name for name in self.with_role(role) if name in self.mailboxes), None)

    def within(self, parents: list[str]) -> list[str]:
        """They and their subfolders, such as one for each year, less any for junk or trash."""
        tops = [self._folders[parent][1] for parent in parents]
        return [
            name
            for name in self.mailboxes
            if any((levels := self._folders[name][1])[: len(top)] == top for top in tops)
            and not {JUNK, TRASH, SENT} & set(map(role_of, levels))
        ]


def layout_of(client: Any, inbox: str, junk: str | None, archive: str | None, sent: str | None) -> Mailboxes:
    """With the folders that the user has named, if any."""
    found = _Listing(client, inbox)
    if junk and junk.casefold() == inbox.casefold():
        raise NaivelyError(f"{junk} cannot be both the Inbox and the junk folder. Check --inbox and --junk.")
    junk = junk or found.first(JUNK)
    for option, name in (("--junk", junk or "for junk"), ("--archive", archive), ("--sent", sent)):
        if name and name not in found.mailboxes:
            raise NaivelyError(f"There is no folder {name}. Name one of {listing(found.mailboxes)} with {option}.")
    if not client.folder_exists(inbox):
        raise NaivelyError(f"There is no folder {inbox}. Check --inbox.")
    assert junk is not None
    sent, trash = sent or found.first(SENT), found.first(TRASH)
    archives = [name for name in found.within([archive] if archive else found.with_role(ARCHIVE)) if name != junk]
    all_mail = next(iter(found.marked(rb"\all")), None) if client.has_capability("X-GM-EXT-1") else None
    return Mailboxes(
        inbox, junk, sent if sent != junk else None, trash, [name for name in archives if name != all_mail], all_mail
    )
