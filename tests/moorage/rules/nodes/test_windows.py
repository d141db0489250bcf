from datetime import datetime

import pytest

from moorage.apis.deckhouse import Window
from moorage.rules.nodes.windows import check_window, is_open, next_opening


def window(start, end, *days):
    return Window.model_validate({"from": start, "to": end, "days": days})


def at(day_and_time):
    """March 2027 begins on a Monday."""
    return datetime.fromisoformat(f"2027-03-{day_and_time}")


@pytest.mark.parametrize(
    ("windows", "time", "expected"),
    [
        ((), "01T03:00Z", True),
        ((window("8:00", "9:30"),), "01T07:59:59Z", False),
        ((window("8:00", "9:30"),), "01T08:00Z", True),
        ((window("08:00", "9:30"),), "01T09:29:59Z", True),
        ((window("8:00", "9:30"),), "01T09:30Z", False),
        ((window("8:00", "9:30"),), "01T10:30+02:00", True),
        ((window("8:00", "9:30", "Tue"),), "01T08:30Z", False),
        ((window("8:00", "9:30", "Tue", "mon"),), "01T08:30Z", True),
        ((window("23:00", "2:00", "Sun"),), "07T23:30Z", True),
        ((window("23:00", "2:00", "Sun"),), "08T01:59Z", True),
        ((window("23:00", "2:00", "Sun"),), "07T01:00Z", False),
        ((window("23:00", "2:00", "Sun"),), "08T23:30Z", False),
        ((window("22:00", "0:00"),), "01T23:59Z", True),
        ((window("0:00", "24:00", "Sat"),), "06T23:59:59Z", True),
        ((window("1:00", "2:00"), window("5:00", "6:00")), "01T05:30Z", True),
    ],
)
def test_is_open(windows, time, expected):
    assert is_open(windows, at(time)) is expected


def test_the_next_opening_may_be_a_week_away():
    assert next_opening((window("8:00", "9:00", "Mon"),), at("01T08:00Z")) == at("08T08:00Z")
    assert next_opening((), at("01T08:00Z")) is None


@pytest.mark.parametrize(
    ("invalid", "path"),
    [
        (window("25:00", "2:00"), "w.from"),
        (window("1:00", "2:60"), "w.to"),
        (window("1", "2:00"), "w.from"),
        (window("1:00\n", "2:00"), "w.from"),
        (window("1:00", "01:00"), "w.to"),
        (window("1:00", "2:00", "Mon", "Tuesday"), "w.days[1]"),
    ],
)
def test_an_invalid_window_names_its_field(invalid, path):
    assert [error.path for error in check_window("w", invalid)] == [path]
