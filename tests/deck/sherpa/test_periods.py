"""The dates of a listing or a search."""

from datetime import date, datetime

import pytest
from pydantic import ValidationError

from deck.sherpa.periods import Period


@pytest.mark.parametrize(
    ("given", "since", "until"),
    [
        # The clocks went forward that night.
        ("2026-03-29", "2026-03-29T00:00+01:00", "2026-03-30T00:00+02:00"),
        (date(2026, 3, 29), "2026-03-29T00:00+01:00", "2026-03-30T00:00+02:00"),
        ("2025-12", "2025-12-01T00:00+01:00", "2026-01-01T00:00+01:00"),
        ("2025", "2025-01-01T00:00+01:00", "2026-01-01T00:00+01:00"),
        ("2026-07-01T09:30", "2026-07-01T09:30+02:00", "2026-07-01T09:30+02:00"),
        ("2026-07-01T09:30:00Z", "2026-07-01T09:30Z", "2026-07-01T09:30Z"),
    ],
)
def test_a_plain_date_is_in_the_users_zone_and_is_included_whole(given, since, until):
    period = Period(since=given, until=given, timezone="Europe/Madrid")
    assert (period.since, period.until) == tuple(map(datetime.fromisoformat, (since, until)))


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"until": "2026-02-30"}, "such as 2026-03-31"),
        ({"until": "9999-12-31"}, "such as 2026-03-31"),
        ({"since": "03/04/2026"}, "such as 2026-03-31"),
        ({"since": "2026-03-05", "until": "2026-03-01"}, "later than until"),
        ({"timezone": "Europe", "since": "2026"}, "such as Europe/Madrid"),
        ({"timezone": "Madrid"}, "such as Europe/Madrid"),
    ],
)
def test_a_bad_period_is_refused_with_its_cause(fields, cause):
    with pytest.raises(ValidationError, match=cause):
        Period(**fields)
