"""`python -m mypy_plugin`, which is `shapely-ad` for one chosen interpreter."""

from mypy_plugin._cli import main

if __name__ == "__main__":
    raise SystemExit(main())
