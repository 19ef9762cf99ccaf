"""The entry point. It loads no library before it can catch Ctrl-C."""

import gc

_INTERRUPTED = 130
_OBJECTS_A_COLLECTION = 20_000  # At Python's 700, the collector walks torch again and again as it loads.


def main() -> int:
    try:
        from nerode._interrupts import exit_on_ctrl_c

        exit_on_ctrl_c(_INTERRUPTED)
        gc.set_threshold(_OBJECTS_A_COLLECTION)
        from nerode import _cli, _console

        _console.accept_any_text()
        return _cli.main()
    except KeyboardInterrupt:
        return _INTERRUPTED
    finally:
        gc.freeze()  # Spares the walks at exit.


if __name__ == "__main__":
    raise SystemExit(main())
