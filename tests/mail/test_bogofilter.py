import os
import re
import select
import shlex
import subprocess
from pathlib import Path

import pytest
from mailbag import message, write_mbox

from naively.mail.bogofilter import spamicity_of
from naively.mail.scoring.verdict import Verdict

SPAM, HAM, UNSURE, ERROR = range(4)

SCRIPT = """
run() { "$BOGO" "$@" 2>/dev/null; echo "exit $?"; }
run < ham
run -s < spam.mbox
run -n -M -I ham.mbox
for flags in "" -e -v -T -TT -t "-t -T" "-t -v" "-u -v" "-o 1,0.9 -C"; do run $flags < ham; done
for flags in "" -e -v -T -TT; do run $flags < spam; done
run -v < neither
run -T -B ham spam
run -v -B spam ham
run -B spam
run -t -B ham spam
run -t -v -B ham spam
ls ham spam | run -b -T
run -M -T < two
run -p -e < spam | sort
run -p < forged | sort
run -p -M -I two -O out; grep -c ^X-Bogosity out
run -s < ham
run -Sn < ham
run -n -S -I ham
run -N < ham
run --classify-files --fixed-terse-format --no-config-file ham spam
ls ham spam | run --classify-stdin --verbosity --nonspam-exits-zero
run --passthrough --ham-true --classify-mbox --input-file=two --output-file=long; grep -c ^X-Bogosity long
run --spam-cutoff=0.02 --ham-cutoff=0.01 < neither
run --update-as-scored < spam
run --register-spam --unregister-nonspam < spam
run --register-ham --unregister-spam < ham
run --bogofilter-dir=nowhere < ham
run -s -n < ham
run -d nowhere < ham
run -d fresh -N < ham
run -d fresh < ham
"""


@pytest.fixture
def mail(run):
    for label in ("ham", "spam"):
        write_mbox(Path(f"{label}.mbox"), label, range(40))
        Path(label).write_bytes(message(label, 99))
    Path("neither").write_bytes(b"Subject: zzz\n\nqqq\n")
    Path("forged").write_bytes(b"X-Bogosity: Ham, tests=bogofilter\n" + message("spam", 98))
    write_mbox(Path("two"), "spam", [96, 97])


def test_one_script_behaves_alike_with_both_programs(mail, program, naively):
    def shapes(command):
        Path(folder := Path(command).name).mkdir()
        environment = os.environ | {"BOGO": command, "BOGOFILTER_DIR": folder}
        output = subprocess.run(["bash", "-c", SCRIPT], env=environment, capture_output=True, text=True).stdout
        output = re.sub(r"(?m)(?<=[SHU] )[\d.e-]+$|(?<=version=).*", "N", output)
        return re.sub(r"\d\.(\d+)", lambda found: f"{len(found[1])} digits", output).splitlines()

    assert shapes(f"{naively}-bogofilter") == shapes(program("bogofilter"))


@pytest.fixture(params=["naively-bogofilter", "bogofilter"])
def call(request, mail, program, naively, tmp_path, monkeypatch):
    """Runs a command line in which `bogofilter` is either program, linked as the manual says. There is no store yet."""
    Path("bin").mkdir()
    Path("bin/bogofilter").symlink_to(
        program("bogofilter") if request.param == "bogofilter" else f"{naively}-bogofilter"
    )
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("BOGOFILTER_DIR", str(tmp_path / "store"))
    return lambda line: subprocess.run(line, shell=True, capture_output=True)


def teach(call):
    assert call("bogofilter -s < spam.mbox && bogofilter -n < ham.mbox").returncode == 0


def claws_filter(files):
    """The letters and the status that Claws Mail gets. It writes a name, and then reads once."""
    letters = []
    with subprocess.Popen(
        ["bogofilter", "-T", "-b"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as child:
        for file in files:
            child.stdin.write(os.fsencode(f"{file.absolute()}\n"))
            assert select.select([child.stdout], [], [], 60)[0], "Claws Mail would wait for ever"
            letters += child.stdout.read(8191).rpartition(b"/")[2].decode().split(" ")[1:2]
    return "".join(letters), child.returncode


def test_claws_mail(call):
    # An MH folder, whose name has a space and is not UTF-8.
    folder = Path(os.fsdecode(b"bo\xeete 1"))
    folder.mkdir()
    files = [folder / str(number) for number in range(1, 31)]
    for number, file in enumerate(files):
        file.write_bytes(message("ham" if number % 2 else "spam", number))
    assert claws_filter(files[:1]) == ("", ERROR)
    for flags, chosen in (("-s", files[:24:2]), ("-n", files[1:24:2])):
        names = b"".join(os.fsencode(f"{file}\n") for file in chosen)
        subprocess.run(["bogofilter", flags, "-b"], input=names, check=True)
    assert claws_filter(files[24:]) == ("SHSHSH", HAM)
    for line in (
        "bogofilter -s -I 'ham'",
        "bogofilter -Sn -I 'ham'",
        "bogofilter -n -I 'ham'",
        "echo ham | bogofilter -Sn -b",
    ):
        assert call(line).returncode == 0
    assert claws_filter([Path("ham"), Path("spam")]) == ("HS", SPAM)


@pytest.mark.parametrize("option", ["--unicode=yes", ""])
def test_evolution(call, option):
    def status(flag, file):
        return call(f"bogofilter {flag} {option} < {file}").returncode

    # On its first error it teaches its welcome message, and asks again.
    assert [status("", "spam"), status("--register-ham", "neither"), status("", "spam")] == [ERROR, 0, UNSURE]
    assert [status("--register-spam", "spam.mbox"), status("--register-ham", "ham.mbox")] == [0, 0]
    assert [status("", "spam"), status("", "ham")] == [SPAM, HAM]


def test_kmail(call):
    def is_junk(file):
        done = call(f"(bogofilter -p -e) <{file}")
        (header,) = re.findall(rb"(?m)^X-Bogosity: (.*)", done.stdout)
        assert done.returncode == 0 and 0 <= float(re.search(rb"spamicity=([\d.]+)", header)[1]) <= 1
        return re.search(rb"(?i)(yes)|(spam\b)", header) is not None

    assert call("bogofilter -V").returncode == 0
    # KMail then keeps the message as it was.
    assert call("(bogofilter -p -e) <spam").returncode == ERROR
    teach(call)
    assert [is_junk(file) for file in ("spam", "forged", "ham", "neither")] == [True, True, False, False]


def test_sylpheed(call):
    def status(command, file):
        return subprocess.run([*shlex.split(command), file], stdin=subprocess.DEVNULL).returncode

    junk, not_junk, classify = "bogofilter -N -s -I", "bogofilter -n -S -I", "bogofilter -I"
    assert [status(classify, "spam"), status(junk, "spam"), status(classify, "ham")] == [ERROR, 0, UNSURE]
    teach(call)
    assert status(not_junk, "ham") == 0
    assert [status(classify, "spam"), status(classify, "ham")] == [SPAM, HAM]


@pytest.mark.parametrize("cutoff", [3.0, 16.0])
def test_bogofilters_cutoffs_give_the_stores_verdicts(cutoff):
    verdicts = [Verdict(log_odds, cutoff) for log_odds in (-900, -5, -0.01, 0.01, cutoff - 0.01, cutoff + 0.01, 900)]
    scores = list(map(spamicity_of, verdicts))
    assert scores == sorted(set(scores))
    for verdict in [*verdicts, Verdict(-9, cutoff, is_padded=True), Verdict(30, cutoff, reason="too little mail")]:
        score = spamicity_of(verdict)
        assert verdict.label() == ("spam" if score >= 0.99 else "ham" if score < 0.45 else "unsure")


def test_a_filter_that_is_not_ready_prints_no_score_that_a_script_would_junk(mail, naively):
    def output(*flags):
        return subprocess.run([f"{naively}-bogofilter", *flags], capture_output=True).stdout

    output("-s", "-I", "spam.mbox")
    output("-n", "-I", "ham")
    assert output("-T", "-I", "spam") == output("-T", "-o", "0.4,0", "-I", "spam") == b"U 0.45\n"


def test_a_flag_that_is_not_supported_is_named(naively):
    done = subprocess.run([f"{naively}-bogofilter", "-R"], capture_output=True, text=True)
    assert done.returncode == 3 and "-R not recognized" in done.stderr


@pytest.mark.parametrize(
    ("command", "pattern"),
    [("-bogofilter -p -e", "X-Bogosity: Spam, tests=bogofilter"), (" mail filter", "X-Naively-Verdict: spam")],
)
def test_procmail(trained, program, naively, tmp_path, command, pattern):
    for db, folder in ((trained, "junk"), ("absent", "inbox")):
        Path("rc").write_text(
            f"MAILDIR={tmp_path}\nNAIVELY_DB={db}\n:0fw\n| {naively}{command}\n:0\n* ^{pattern}\njunk/\n:0\ninbox/\n"
        )
        subprocess.run([program("procmail"), "-m", tmp_path / "rc"], input=message("spam", 99), check=True)
        (delivered,) = Path(folder, "new").iterdir()
        assert message("spam", 99) in delivered.read_bytes()
