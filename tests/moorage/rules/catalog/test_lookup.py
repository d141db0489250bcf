from decimal import Decimal

from moorage.apis.catalog import InstanceFacts
from moorage.rules.catalog import Catalog
from moorage.rules.catalog.rows import Place, merge
from moorage.rules.catalog.sheet import read_sheet


def rows(*lines):
    header = "instance_type,region,zone,on_demand_price,spot_price,spot_savings,frequency"
    return read_sheet("\n".join([header, *lines])).rows


def test_the_empty_catalog_knows_nothing():
    assert Catalog().lookup("a", "r", "z") == InstanceFacts()
    assert Catalog().in_region("r") == {}


def test_each_fact_comes_from_the_narrowest_row_that_has_it():
    catalog = Catalog(rows("a,,,9,8,,4", "a,r,,,7,,0", "a,r,z,,6"))
    assert catalog.lookup("a", "r", "z") == InstanceFacts(Decimal(9), Decimal(6), frequency=0)
    assert catalog.lookup("a", "r", "y") == InstanceFacts(Decimal(9), Decimal(7), frequency=0)
    assert catalog.lookup("a", "s", "z") == InstanceFacts(Decimal(9), Decimal(8), frequency=4)
    assert catalog.lookup("A", "R", "Z") == catalog.lookup("a", "r", "z")


def test_savings_without_an_on_demand_price_give_no_price():
    assert Catalog(rows("a,r,,,,60")).lookup("a", "r") == InstanceFacts()


def test_a_later_import_changes_only_its_own_fields_and_the_estimate_follows():
    catalog = Catalog(merge(rows("a,r,,10,,60,1"), rows("A,r,,20")))
    assert catalog.in_region("r") == {"a": InstanceFacts(Decimal(20), Decimal(8), True, 1)}


def test_later_savings_do_not_displace_a_real_price():
    facts = Catalog(merge(rows("a,,,,5"), rows("a,r,,10,,90"))).lookup("a", "r")
    assert (facts.spot_price, facts.spot_price_estimated) == (5, False)


def test_a_region_has_its_own_types_and_those_of_every_region():
    catalog = Catalog(rows("a,,,1", "b,r,,1", "c,s,,1", "d,r,z,,1"))
    assert list(catalog.in_region("r")) == ["a", "b", "d"]
    assert list(catalog.in_region("elsewhere")) == ["a"]


def test_places_are_the_narrowest_and_those_with_a_price_of_their_own():
    catalog = Catalog(rows("a,,,,,,1", "a,r,,1", "a,r,z,,1", "b,,,1", "b,s,,2"))
    assert catalog.places() == [Place("a", "r", "z"), Place("b"), Place("b", "s")]
    assert catalog.places("t") == [Place("a", "t"), Place("b", "t")]


def test_the_digest_follows_the_facts_and_not_their_spelling():
    digest = Catalog(rows("a,,,1.5", "b,,,2")).digest
    assert Catalog(rows("b,,,2.00", "a,,,$1.50")).digest == digest
    assert Catalog(rows("a,,,1.5", "b,,,2,,,0")).digest != digest
