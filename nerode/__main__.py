"""The entry point. It imports nothing before it can catch Ctrl-C."""

_INTERRUPTED = 130


def main() -> int:
    try:
        from nerode._interrupts import exit_on_ctrl_c

        exit_on_ctrl_c(_INTERRUPTED)
        from nerode import _cli, _console

        _console.accept_any_text()
        return _cli.main()
    except KeyboardInterrupt:
        return _INTERRUPTED


if __name__ == "__main__":
    raise SystemExit(main())
