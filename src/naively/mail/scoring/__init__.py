"""From a message's text to its verdict."""
