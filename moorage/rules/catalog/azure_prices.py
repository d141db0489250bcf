"""Reads the pages of Azure's Retail Prices API."""

import re
from datetime import UTC, datetime
from decimal import Decimal
from typing import Annotated, NamedTuple

from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from moorage.rules.catalog import cells
from moorage.rules.catalog.amounts import bounded
from moorage.rules.catalog.azure_names import hardware_of, is_azure_type, label_spelling
from moorage.rules.catalog.currency import common_currency
from moorage.rules.catalog.documents import Time, validated
from moorage.rules.catalog.rows import ParsedFile, Place, Row, merge
from moorage.rules.validation import is_label_value

FORMAT = "Azure Retail Prices"
KEY = "Items"
# These products list the same sizes at other prices. Some abbreviate Windows.
_NOT_A_LINUX_VM = re.compile(r"\bWin(?:dows)?\b|Cloud ?Services|Dedicated ?Host", re.IGNORECASE)
_MORE_PAGES = "holds one page of several: import the URL itself, and Moorage reads them all"

_Currency = Annotated[str, Field(pattern=r"^[A-Za-z]{3}$"), AfterValidator(str.upper)]


class _Item(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)

    type: str
    sku_name: str
    product_name: str
    arm_sku_name: str | None = None
    arm_region_name: str | None = None
    # A reservation's price is for its whole term, so it may be very large.
    retail_price: Annotated[Decimal, Field(lt=10**15)]
    currency_code: _Currency | None = None
    service_name: str = "Virtual Machines"
    unit_of_measure: str = "1 Hour"
    is_primary_meter_region: bool = True
    effective_start_date: Time = datetime.min.replace(tzinfo=UTC)

    @property
    def place(self) -> Place | None:
        """Where this is the hourly price of a Linux VM, or None if it prices something else."""
        name, region = self.arm_sku_name or "", self.arm_region_name or ""
        wanted = (
            (self.type, self.service_name) == ("Consumption", "Virtual Machines")
            and self.unit_of_measure in ("1 Hour", "1/Hour")
            and 0 < self.retail_price < 10**9
            and "Low Priority" not in self.sku_name
            and not _NOT_A_LINUX_VM.search(self.product_name)
            and is_azure_type(name)
            and all(each and is_label_value(each) for each in (name, region))
        )
        return Place(label_spelling(name), cells.location(region)) if wanted else None


class _Page(BaseModel):
    items: tuple[_Item, ...] = Field(alias=KEY)
    currency: _Currency | None = Field(None, alias="BillingCurrency")
    next_page: str | None = Field(None, alias="NextPageLink")


class _Offer(NamedTuple):
    """One of the prices listed for a size. The greatest in this order is the one to use."""

    since: datetime
    primary: bool
    price: Decimal


class RetailPrices:
    """Collects prices page by page, since those of one size may be on different pages."""

    def __init__(self) -> None:
        self.next_page: str | None = None
        self._currency: str | None = None
        self._on_demand: dict[Place, _Offer] = {}
        self._spot: dict[Place, _Offer] = {}

    def add(self, document: object) -> None:
        page = validated(_Page, document)
        self.next_page = page.next_page or None
        currencies = [("an earlier page", self._currency)]
        for index, item in enumerate(page.items):
            if place := item.place:
                currencies.append((f"{KEY}[{index}]", item.currency_code or page.currency))
                offers = self._spot if item.sku_name.endswith("Spot") else self._on_demand
                price = bounded(item.retail_price)
                offer = _Offer(item.effective_start_date, item.is_primary_meter_region, price)
                offers[place] = max(offer, offers.get(place, offer))
        self._currency = common_currency(currencies)

    def parsed(self) -> ParsedFile:
        names = {place.instance_type for place in (*self._on_demand, *self._spot)}
        rows = merge(
            {Place(name): hardware_of(name) for name in names},
            {place: Row(on_demand_price=each.price) for place, each in self._on_demand.items()},
            {place: Row(spot_price=each.price) for place, each in self._spot.items()},
        )
        return ParsedFile(FORMAT, rows, (_MORE_PAGES,) if self.next_page else (), self._currency)
