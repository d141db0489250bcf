"""Keeps a catalog's prices in one currency, since they are compared and never converted."""

from collections.abc import Iterable

from moorage.rules.catalog.rows import CatalogError

USD = "USD"


def common_currency(sources: Iterable[tuple[str, str | None]]) -> str | None:
    """Return the currency of (name, currency) pairs, or None if none has one. Refuses two."""
    first_in: dict[str, str] = {}
    for name, currency in sources:
        if currency:
            first_in.setdefault(currency, name)
    if len(first_in) > 1:
        (one, one_name), (other, name) = list(first_in.items())[:2]
        raise CatalogError(
            f"{name} has prices in {other}, and {one_name} in {one}; "
            "prices are compared, so give them all in one currency"
        )
    return next(iter(first_in), None)
