"""The `naively` command. Each subcommand imports what it needs when it runs, so that `--help` is instant."""

import gc
import os
import sys

# In bytes.
_SMALL_DATA, _SMALL_MODEL = 8_000, 400_000


class _WithoutPandas:
    """Arrow imports pandas if it can, which takes a fifth of a second and 50 MB. Only a cluster needs it."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("The command line does without pandas.", name=name)


def _is_small(words: list[str]) -> bool:
    """Whether the files among some arguments are so small that compiled code would not repay its loading."""
    if "-" in words or any(os.path.isdir(word) or "*" in word for word in words):  # noqa: PTH112
        return False
    sizes = {word: os.path.getsize(word) for word in words if os.path.isfile(word)}  # noqa: PTH113, PTH202
    shares = [size / (_SMALL_MODEL if word.endswith(".naively") else _SMALL_DATA) for word, size in sizes.items()]
    return bool(shares) and sum(shares) <= 1


def main() -> None:
    words = sys.argv[1:]
    # A mail server starts this once a message, and loading click would take as long as all the rest.
    if words[:2] == ["mail", "filter"] and (len(words) == 2 or (len(words) == 4 and words[2] == "--db")):
        from naively.mail.filter import filter_message

        sys.exit(filter_message(words[3] if words[2:] else None))
    # Arrow's own allocator keeps what it frees, which doubles the memory of a long stream.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # Our own threads use the cores; idle ones of the matrix library would spin on them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if not any(word.startswith("--scheduler") for word in words):
        sys.meta_path.insert(0, _WithoutPandas())
    if words[:1] != ["mail"] and _is_small(words[1:]):
        from naively.kernels.compiler import interpret_while_small

        interpret_while_small()
    from naively.cli.app import app

    # Imports make a great many objects and little garbage. Collecting, now or at exit, costs a fifth of a second.
    gc.set_threshold(200_000, 50, 100)
    try:
        app(prog_name="naively")
    finally:
        gc.freeze()
