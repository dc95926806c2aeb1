import os
import re
import subprocess
from pathlib import Path

import pytest
from mailbag import message, write_mbox

SCRIPT = """
run() { "$BOGO" "$@" 2>/dev/null; echo "exit $?"; }
run < ham
run -s < spam.mbox
run -n -M -I ham.mbox
for flags in "" -e -v -T -TT "-t -v" "-u -v" "-o 1,0.9 -C"; do run $flags < ham; done
for flags in "" -e -v -T -TT; do run $flags < spam; done
run -v < neither
run -T -B ham spam
run -v -B spam ham
run -B spam
ls ham spam | run -b -T
run -M -T < two
run -p -e < spam | sort
run -p < forged | sort
run -p -M -I two -O out; grep -c ^X-Bogosity out
run -s < ham
run -Sn < ham
run -n -S -I ham
run -N < ham
run -s -n < ham
run -d nowhere < ham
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
