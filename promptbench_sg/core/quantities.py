"""The ways in which a number is written. Golds and replies both go through these."""

import re
import unicodedata
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction

NUMBER = (
    r"(?:(?<![a-zA-Z\d)])-)?[$€£¥]?(?:\d{1,20}/[1-9]\d{0,19}"
    r"|\d{1,3}(?:,\d{3}){1,12}(?:\.\d{1,30})?"
    r"|(?:\d{1,40}(?:\.\d{1,30})?|(?<![\w.])\.\d{1,30})(?:[eE][-+]?\d{1,3})?)(?!\d)"
)
POINT_OR_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")
"""`1.250` and `1,250` each have two values, and the writer's language decides."""

_UNITS = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen"
_WORDS = [*_UNITS.split(), "fifteen", "sixteen", "seventeen", "eighteen", "nineteen"]
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
NUMBER_WORDS = {word: value for value, word in enumerate(_WORDS)} | {
    f"{ten}-{_WORDS[unit]}" if unit else ten: 10 * tens + unit
    for tens, ten in enumerate(_TENS, 2)
    for unit in range(10)
}
_SCALES = {"hundred": 2, "thousand": 3, "million": 6, "billion": 9, "trillion": 12}
_SCALES |= {"千": 3, "万": 4, "亿": 8, "億": 8}
_START = r"(?<![\d.,/^:])"
_DECIMAL = rf"{_START}(\d{{1,20}}(?:,\d{{3}}){{0,6}}(?:\.\d{{1,20}})?)"
_END = r"(?![\d/]|[.,]\d)"


def _written(value: Fraction) -> str:
    decimal = Decimal(value.numerator) / value.denominator
    return f"{decimal:f}" if Fraction(decimal) == value else str(value)


def _shifted(digits: str, places: int) -> str:
    return _written(Fraction(digits.replace(",", "")) * Fraction(10) ** places)


# Left uncompiled until they are needed, since every command imports this module.
_REWRITES: tuple[tuple[str, str | Callable[[re.Match[str]], str]], ...] = (
    (r"(?<=\d)(?:\{,\}|,\\!)(?=\d)", ","),
    (r"(?<=\d)\\[, ](?=\d{3})", " "),
    (r"(?<=\d) ?(?=\\[dt]?frac\{\d{1,9}\}\{\d{1,9}\})", " "),
    (r"\\[dt]?frac\{(-?\d{1,20})\}\{(\d{1,20})\}", r"\1/\2"),
    (r"([$€£¥])-(?=\d)", r"-\1"),
    (  # 1 200, 1'200 and 1,00,000
        rf"{_START}[1-9]\d{{0,2}}(?:(?:[ '’]\d{{3}}){{1,12}}|(?:,\d\d){{1,6}},\d{{3}})(?![\d/-])",
        lambda found: re.sub(r"\D", "", found[0]),
    ),
    (  # 1.250,5 and 1.250.000
        rf"{_START}[1-9]\d{{0,2}}(?:(?:\.\d{{3}}){{1,12}},\d{{1,30}}|(?:\.\d{{3}}){{2,12}}){_END}",
        lambda found: found[0].replace(".", "").replace(",", "."),
    ),
    (  # 2,5, but not the pair (2,5)
        rf"{_START}(?<![(\[{{])(?![1-9]\d{{0,2}},\d{{3}}(?!\d))(\d{{1,30}}),(\d{{1,30}}){_END}",
        r"\1.\2",
    ),
    (
        rf"{_START}(\d{{1,9}}) (?:and )?(\d{{1,3}})/([1-9]\d{{0,2}}){_END}",
        lambda found: _written(int(found[1]) + Fraction(int(found[2]), int(found[3]))),
    ),
    (rf"{_START}(\d{{1,9}}) and a half\b", r"\1.5"),
    (
        rf"{_DECIMAL} ?(?:\\times|\\cdot|[x×*·]) ?10 ?\^ ?"
        r"(?:[{(]([-+]?\d\d?)[})]|([-+]?\d\d?)\b)",
        lambda found: _shifted(found[1], int(found[2] or found[3])),
    ),
    (
        rf"{_DECIMAL} ?({'|'.join(_SCALES)})(?![a-z])",
        lambda found: _shifted(found[1], _SCALES[found[2]]),
    ),
)


def with_plain_numbers(text: str) -> str:
    """The text with `2 1/2`, `1 200`, `2,5`, `1.5 x 10^3` and `2 million` as plain decimals."""
    if not text.isascii():
        # Left to the normal form, 2½ would become 21/2, and 10³ would become 103.
        text = re.sub(r"(?<=\d)(?=[¼-¾⅐-⅞])", " ", text)
        text = re.sub(r"[⁻⁰¹²³⁴-⁹]+", r"^\g<0>", text)
        text = unicodedata.normalize("NFKC", text.replace("，", ", "))
        text = text.replace("−", "-").replace("–", "-").replace("⁄", "/")
    if re.search(r"\d", text):
        for pattern, replacement in _REWRITES:
            text = re.sub(pattern, replacement, text)
    return text


def as_number(text: str) -> Fraction | None:
    """The value of a text. `1,250.0`, `$1250` and `2500/2` are equal, as are `twelve` and `12`."""
    text = unicodedata.normalize("NFKC", text).casefold().strip().removesuffix(".").rstrip("% ")
    text = text.replace("−", "-").replace("–", "-").replace("⁄", "/")
    if text in NUMBER_WORDS:
        return Fraction(NUMBER_WORDS[text])
    if re.fullmatch(r"-?\d{1,3}(?:[ .'’]\d{3}){1,12},\d{1,30}|-?\d{1,30},(?:\d\d?|\d{4,30})", text):
        text = re.sub(r"[ .'’]", "", text).replace(",", ".")  # a decimal comma
    elif re.fullmatch(r"-?\d{1,3}(?:[ '’]\d{3}){1,12}(?:\.\d{1,30})?", text):
        text = re.sub(r"[ '’]", "", text)
    if re.fullmatch(rf"\+?{NUMBER}", text):
        return Fraction(re.sub(r"[$€£¥,]", "", text))
    return None


def as_quantity(text: str) -> Fraction | None:
    """A number in any notation. A unit in brackets, as in `9 (apples)`, does not count."""
    return as_number(re.sub(r" \([^\W\d][^()\d]*\)\.?$", "", with_plain_numbers(text.strip())))


def with_decimal_comma(text: str) -> str:
    """The number read with a decimal comma, so that `1.250` is 1250, and `1,250` is 1.250."""
    if POINT_OR_THOUSANDS.fullmatch(text):
        return text.replace(".", "").replace(",", ".")
    return text
