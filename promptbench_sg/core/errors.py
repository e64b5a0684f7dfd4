"""Errors written for users."""

from collections.abc import Iterable


class InputError(Exception):
    """Bad input or set-up. The message names the cause, and the fix where there is one."""


def unknown(what: str, name: str, known: Iterable[str], where: str = "") -> InputError:
    """The error for a name that is not among `known`, suggesting the nearest one."""
    import difflib

    names = {option.casefold(): option for option in known}
    nearest = difflib.get_close_matches(name.casefold()[:200], names, n=1)
    containing = [each for each in names if len(name) > 2 and name.casefold() in each]
    if nearest := nearest or (containing if len(containing) == 1 else []):
        hint = f"Did you mean {names[nearest[0]]!r}?"
    else:
        shown = list(names.values())
        hint = f"Known: {', '.join(shown[:30]) or 'none'}{', ...' if len(shown) > 30 else ''}."
    return InputError(f"{where + ': ' if where else ''}unknown {what} {name[:200]!r}. {hint}")


def missing_extra(purpose: str, extra: str) -> InputError:
    return InputError(
        f"{purpose} needs the {extra!r} extra. In a clone of promptbench-sg, run: "
        f'pip install ".[{extra}]"'
    )
