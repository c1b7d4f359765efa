from django.db import models

from memory.models.sites import Row, Site


class KnowledgeSource(Row):
    """A file, or the address of a help site."""

    holds_customer_data = False

    site = models.ForeignKey(Site, models.PROTECT)
    name = models.CharField(max_length=2000)
    crawled = models.BooleanField(default=False)
    read_at = models.DateTimeField(null=True)
    crawl_due_at = models.DateTimeField(null=True, db_index=True)
    # While a crawl runs, the pages that it has read so far.
    pages_so_far = models.PositiveIntegerField(null=True)
    problem = models.TextField(blank=True)

    class Meta:
        constraints = [models.UniqueConstraint("site", "name", name="one_source_a_name")]


class Passage(Row):
    """Receipts refer to a passage, so it never changes. It is retired by losing its source."""

    holds_customer_data = False

    site = models.ForeignKey(Site, models.PROTECT)
    source = models.ForeignKey(KnowledgeSource, models.SET_NULL, null=True)
    title = models.TextField()
    url = models.TextField(blank=True)
    text = models.TextField()
    embedded_with = models.CharField(max_length=500, blank=True)
    vectors = models.BinaryField(null=True)

    class Meta:
        indexes = [
            models.Index(
                "embedded_with", condition=models.Q(source__isnull=False), name="live_passages"
            )
        ]
