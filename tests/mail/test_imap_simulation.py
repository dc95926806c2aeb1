"""The IMAP sorter against Dovecot, with an owner who acts at random."""

import os
import random
import re
from contextlib import suppress
from itertools import count

import pytest
from imap_account import Killed, fused


class Owner:
    """Does things to an account at random, and keeps its own account of what may follow from them."""

    FOLDERS = ("INBOX", "Rubbish", "Archive", "Trash")

    def __init__(self, box, seed):
        self.box, self.chooser, self.numbers = box, random.Random(seed), count(100)
        for folder in self.FOLDERS[2:]:
            box.client.create_folder(folder)
        # For each message: the lessons that something done to it names, where the user put it, and what it must teach.
        self.may_teach = {(label, number): {label} for label in ("ham", "spam") for number in range(15)}
        self.placed, self.must_teach = {}, {}
        # Those that a whole pass has seen where they now are.
        self.settled = set()

    def contents(self):
        found = []
        for folder in self.FOLDERS:
            self.box.client.select_folder(folder)
            for items in self.box.client.fetch(self.box.client.search("UNDELETED"), ["ENVELOPE"]).values():
                kind, number = re.match(rb"<(.)(\d+)", items[b"ENVELOPE"].message_id).groups()
                found.append((("ham" if kind == b"h" else "spam", int(number)), folder))
        return found

    def act(self):
        action = self.chooser.choice(["deliver", "deliver", "file", "move", "move", "move", "mark", "read"])
        if action in ("deliver", "file"):
            one = self.chooser.choice(["ham", "spam"]), next(self.numbers)
            self.box.add(
                "INBOX" if action == "deliver" else "Rubbish", *one, ["$Junk"] * (action == "file" and one[1] % 2)
            )
            self.may_teach[one] = set()
            return
        # The newest are the likeliest to be touched before the filter has seen them.
        movable = sorted((pair for pair in self.contents() if pair[1] != "Trash"), key=lambda pair: pair[0][1])
        one, folder = self.chooser.choice(movable[-self.chooser.choice([2, 10]) :])
        lesson = None
        if action == "move":
            self.placed[one] = target = self.chooser.choice([other for other in self.FOLDERS if other != folder])
            self.box.move(folder, target, *one)
            lesson = (
                None if target == "Trash" else "spam" if target == "Rubbish" else "ham" if folder == "Rubbish" else None
            )
            self.may_teach[one] |= {"ham"} if target == "Archive" else set()
        elif action == "read":
            self.box.mark(folder, *one, rb"\Seen")
            self.may_teach[one].add("ham")
        elif not {b"$Junk", b"$NotJunk"} & self.box.flags(folder, *one):
            lesson, self.placed[one] = self.chooser.choice(["ham", "spam"]), folder
            self.box.mark(folder, *one, "$Junk" if lesson == "spam" else "$NotJunk")
        self.may_teach[one] |= {lesson} - {None}
        self.must_teach.pop(one, None)
        if lesson and one in self.settled and (action == "move" or folder != "Archive"):
            self.must_teach[one] = lesson
        self.settled.discard(one)

    def check(self):
        found = self.contents()
        assert sorted(one for one, _ in found) == sorted(self.may_teach)
        assert self.placed.items() <= set(found)
        for one, lessons in self.may_teach.items():
            assert self.box.label(*one) in ({self.must_teach[one]} if one in self.must_teach else {None, *lessons}), one
        self.settled = set(self.may_teach)


@pytest.mark.parametrize("seed", range(int(os.environ.get("NAIVELY_SIMULATIONS", "2"))))
def test_a_simulated_owner_is_never_overruled(box, monkeypatch, seed):
    owner, fuse, n_moved = Owner(box, seed), fused(monkeypatch), 0
    # The owner's lessons contradict each other, so that a derived cut-off would soon move nothing.
    cutoff = "--spam-cutoff", 0.6
    box.sort()
    for _ in range(25):
        for _ in range(owner.chooser.randrange(1, 6)):
            owner.act()
        if owner.chooser.random() < 0.4:
            fuse[0] = owner.chooser.randrange(1, 70)
            with suppress(Killed):
                box.sort(*cutoff)
            fuse[0] = -1
        n_moved += box.sort(*cutoff).count("Moved to Junk")
        owner.check()
        if owner.chooser.random() < 0.1:
            box.renumber()
            box.sort(*cutoff)
            owner.check()
    assert n_moved and owner.must_teach
