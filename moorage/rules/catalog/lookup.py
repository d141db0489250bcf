"""Looks up the facts about an instance type in a region or zone."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from decimal import Decimal
from functools import cached_property
from hashlib import sha256

from moorage.apis.catalog import InstanceFacts
from moorage.rules.catalog.rows import NO_FACTS, Place, Row, Rows, csv_lines


class Catalog:
    """An immutable catalog. Lookups ignore letter case."""

    def __init__(
        self,
        rows: Rows | None = None,
        imported_at: datetime | None = None,
        currency: str | None = None,
    ) -> None:
        self.rows = rows or {}
        self.imported_at = imported_at
        self.currency = currency
        self._spelling = {place.instance_type.lower(): place.instance_type for place in self.rows}
        self._highest_zone_price: dict[Place, Decimal] = {}
        for place, row in self.rows.items():
            if place.zone and row.spot_price is not None:
                region = Place(place.instance_type, place.region)
                highest = self._highest_zone_price.get(region, row.spot_price)
                self._highest_zone_price[region] = max(highest, row.spot_price)
        self._regions: dict[str, Mapping[str, InstanceFacts]] = {}

    @property
    def type_count(self) -> int:
        return len(self._spelling)

    @cached_property
    def regions(self) -> frozenset[str]:
        return frozenset(place.region for place in self.rows if place.region)

    @cached_property
    def digest(self) -> str:
        return sha256("".join(csv_lines(self.rows)).encode()).hexdigest()[:16]

    def lookup(self, instance_type: str, region: str = "", zone: str = "") -> InstanceFacts:
        """Return each fact from the zone's row, else the region's, else the global row."""
        name = self._spelling.get(instance_type.lower(), "")
        regional = Place(name, region.lower())
        row = NO_FACTS
        for place in (Place(name), regional, Place(name, regional.region, zone.lower())):
            if place in self.rows:
                row = row.under(self.rows[place])
        estimate = self._estimate(regional, row) if row.spot_price is None else None
        return InstanceFacts(
            on_demand_price=row.on_demand_price,
            spot_price=row.spot_price if estimate is None else estimate,
            spot_price_estimated=estimate is not None,
            frequency=row.frequency,
            network_gbps=row.network_gbps,
            hibernation=row.hibernation,
            storage=row.storage,
            vcpus=row.vcpus,
            memory_gib=row.memory_gib,
            gpus=row.gpus,
            architecture=row.architecture,
            max_pods=row.max_pods,
        )

    def in_region(self, region: str) -> Mapping[str, InstanceFacts]:
        # All unknown regions share one cache entry, so that callers cannot grow the cache.
        region = region.lower() if region.lower() in self.regions else ""
        if region not in self._regions:
            names = {place.instance_type for place in self._rows_in(region)}
            self._regions[region] = {name: self.lookup(name, region) for name in sorted(names)}
        return self._regions[region]

    def places(self, region: str = "") -> list[Place]:
        """Return the most specific places that have facts, in one region or in all."""
        region = region.lower()
        found = {
            place._replace(region=place.region or region)
            for place in (self._rows_in(region) if region else self.rows)
        }
        narrowed = {Place(place.instance_type, place.region) for place in found if place.zone}
        narrowed |= {Place(place.instance_type) for place in found if place.region}
        # A broader row is listed too if it has its own price.
        return sorted(
            place for place in found if place not in narrowed or self._has_own_price(place)
        )

    def _rows_in(self, region: str) -> Iterator[Place]:
        """Yield the region's rows, and the rows for every region that give more than a size."""
        for place, row in self.rows.items():
            if place.region == region if place.region else not row.is_size_only:
                yield place

    def _has_own_price(self, place: Place) -> bool:
        row = self.rows.get(place, NO_FACTS)
        return row.spot_price is not None or (not place.region and row.on_demand_price is not None)

    def _estimate(self, regional: Place, row: Row) -> Decimal | None:
        if regional in self._highest_zone_price:
            return self._highest_zone_price[regional]
        if row.on_demand_price is None or row.spot_savings is None:
            return None
        return row.on_demand_price * (1 - row.spot_savings / 100)
