"""Where the bytes behind a reference lie: in the data folder, or in a bucket."""

from ledger.store.places.base import Found, Place, Sink
from ledger.store.places.bucket import BucketSettings
from ledger.store.places.layout import (
    EXTERNAL,
    INTERNAL,
    NO_BUCKET,
    Layout,
    Places,
    area_of,
    run_in,
)

__all__ = [
    "EXTERNAL",
    "INTERNAL",
    "NO_BUCKET",
    "BucketSettings",
    "Found",
    "Layout",
    "Place",
    "Places",
    "Sink",
    "area_of",
    "run_in",
]
