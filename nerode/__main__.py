"""The entry point. It imports nothing before it can catch Ctrl-C."""


def main() -> int:
    try:
        from nerode import _cli

        return _cli.main()
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    raise SystemExit(main())
