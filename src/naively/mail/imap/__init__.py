"""Filtering a mailbox over IMAP, for people who run no mail server."""
