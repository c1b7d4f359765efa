import uuid

from django.db import models
from django.utils import timezone


class Key(models.Model):
    """The random key of a customer, a site or the installation, wrapped by a master key."""

    holds_customer_data = False

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    # A merge changes the owner. Backups from before it still know the key by `made_for`.
    owner_id = models.UUIDField(db_index=True)
    made_for = models.UUIDField(unique=True)
    master_key_id = models.CharField(max_length=16, db_index=True)
    wrapped = models.BinaryField()


class Lookup(models.Model):
    """Finds a customer by a keyed hash of the id that their site knows them by."""

    holds_customer_data = False

    digest = models.CharField(max_length=64, primary_key=True)
    customer_id = models.UUIDField(db_index=True)


class Tombstone(models.Model):
    """Stands where a key was destroyed. Nothing else authorises deleting a customer's rows."""

    holds_customer_data = False

    customer_id = models.UUIDField(primary_key=True)
    erased_at = models.DateTimeField(default=timezone.now)
    # Set once the rows are deleted and the key's bytes have left the write-ahead log.
    completed = models.BooleanField(default=False, db_index=True)


class KeyDatabase(models.Model):
    """The one row that says which installation these keys belong to."""

    holds_customer_data = False

    installation_id = models.UUIDField(primary_key=True)
    # When the latest backup of this database is due to be deleted.
    backups_expire_at = models.DateTimeField(null=True)


class Process(models.Model):
    """A server or a worker that is running on PostgreSQL, or was until it was killed."""

    holds_customer_data = False

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    name = models.TextField()
    master_key_ids = models.JSONField()
    seen_at = models.DateTimeField(default=timezone.now)
