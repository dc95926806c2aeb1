"""Running the peer with its defaults."""

import subprocess
import tempfile

VERDICTS = {"H": "ham", "U": "unsure", "S": "spam"}


def _run(folder, flags, paths):
    # Its exit status is the last verdict. Only 3 is an error.
    done = subprocess.run(
        ["bogofilter", "-C", "-d", folder, *flags, "-b"],
        input="\n".join(map(str, paths)) + "\n",
        capture_output=True,
        text=True,
    )
    if done.returncode > 2:
        raise RuntimeError(done.stderr)
    return done.stdout.splitlines()


def learn(folder, messages):
    for flag, label in (("-n", "ham"), ("-s", "spam")):
        if paths := [path for own, path in messages if own == label]:
            _run(folder, [flag], paths)


def classify(folder, paths):
    """The verdict and the score of each. Near 0 and 1 the score needs all its digits."""
    lines = _run(folder, ["-v", "-t", "--terse-format=%1.1c %0.16f"], paths)
    return [(VERDICTS[line.split()[-2]], float(line.split()[-1])) for line in lines]


def online(messages):
    """Each message is scored, then learned."""
    with tempfile.TemporaryDirectory() as folder:
        results = []
        for label, path in messages:
            results += classify(folder, [path]) if results else [("unsure", 0.52)]
            learn(folder, [(label, path)])
        return results


def split(train, test):
    with tempfile.TemporaryDirectory() as folder:
        learn(folder, train)
        return classify(folder, [path for _, path in test])
