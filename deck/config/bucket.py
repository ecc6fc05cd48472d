"""The owner's bucket: its address from the policy, and its key from the vault alone."""

from contract.errors import StorageFailed
from contract.runtime.extras import Extra
from deck.config.loader import ConfigFile
from deck.config.schema import unset_variable
from deck.config.vault import Vault
from ledger.store.places import BucketSettings, Layout

# Nothing installs it on demand, since LiteLLM brings the same library.
_S3_EXTRA = Extra("s3", ("botocore",))


def layout_of(config: ConfigFile, vault: Vault) -> Layout:
    def bucket() -> BucketSettings | None:
        if (s3 := config.current().storage.s3) is None:
            return None
        if problem := _S3_EXTRA.missing():
            raise StorageFailed(problem)
        if variable := unset_variable(s3.endpoint):
            raise StorageFailed(f"storage.s3.endpoint needs the variable {variable}")
        key_id, _, secret = vault.secrets().get(s3.key, "").partition(":")
        if not (key_id and secret):
            raise StorageFailed(
                f"The bucket has no key. Give `deck vault set {s3.key}` ACCESS_KEY_ID:SECRET_KEY"
            )
        return BucketSettings(s3.bucket, s3.endpoint, s3.region, key_id, secret)

    return Layout(bucket, config.current().storage.internal == "s3")
