"""Where two recordings differ."""

import math
from itertools import zip_longest

ABSENT = "<absent>"


def differences(old, new, path=(), additions=False):
    """Yields (path, old, new). With `additions`, a mapping may gain keys, in any order."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old if additions else old | new:
            pair = old.get(key, ABSENT), new.get(key, ABSENT)
            yield from differences(*pair, (*path, key), additions)
        orders = [key for key in old if key in new], [key for key in new if key in old]
        if not additions and orders[0] != orders[1]:
            yield (*path, "<order of keys>"), *orders
    elif isinstance(old, list) and isinstance(new, list):
        for position, pair in enumerate(zip_longest(old, new, fillvalue=ABSENT)):
            yield from differences(*pair, (*path, position), additions)
    elif type(old) is type(new) is float:
        # Costs are added up in the order that replies arrive.
        if not math.isclose(old, new, rel_tol=1e-9, abs_tol=1e-12):
            yield path, old, new
    elif type(old) is not type(new) or old != new:
        yield path, old, new
