"""The catalog of instance types: the files it is read from, how it is stored, what it answers."""

from moorage.rules.catalog.lookup import Catalog

__all__ = ["Catalog"]
