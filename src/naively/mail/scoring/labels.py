"""What a message can be learned as. Mail that the user sent is ham, of which other parts are counted."""

HAM, SPAM, SENT = range(3)
LABELS = ("ham", "spam", "sent")
# How many messages have each label.
Totals = tuple[int, int, int]
