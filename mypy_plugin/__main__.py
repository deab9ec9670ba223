"""`python -m mypy_plugin`, which is `shapely-ad` for one chosen interpreter."""

from shapely_ad._tools.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
