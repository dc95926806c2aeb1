"""A real IMAP server, and an account on it."""

import pytest
from imap_account import PASSWORD, Mailbox, dovecot


@pytest.fixture(scope="module", params=[None, "UIDPLUS"], ids=["with MOVE and CONDSTORE", "with UID EXPUNGE"])
def server(program, request):
    with dovecot(program, request.param) as started:
        yield started


@pytest.fixture
def box(server, run, monkeypatch):
    monkeypatch.setenv("NAIVELY_IMAP_PASSWORD", PASSWORD)
    return Mailbox(server, run)
