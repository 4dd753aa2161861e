"""The entry point of `gpufence` and `kubectl gpufence`."""

from gpufence import garbage


def main() -> None:
    garbage.collect_rarely()  # Before the first library is imported.
    from gpufence.cli.main import app

    app()
