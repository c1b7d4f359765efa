import html
import re

import pytest
from django.test import Client
from django.urls import reverse

from memory.models import AuditEntry
from memory.sites import find_site, settings_of


class Pages:
    """Addresses within the test's site, and what its pages have changed."""

    def __init__(self, site):
        self.site = site

    def __call__(self, name, *arguments):
        return reverse(f"console:{name}", args=[self.site.id, *arguments])

    @property
    def settings(self):
        return settings_of(find_site(self.site.id))

    @property
    def audited(self):
        entries = AuditEntry.objects.filter(site=self.site).order_by("created_at")
        return list(entries.values_list("subject", flat=True))


@pytest.fixture
def at(site):
    return Pages(site)


@pytest.fixture
def new_browser(installation):
    return lambda address="127.0.0.1": Client(headers={"host": "localhost"}, REMOTE_ADDR=address)


@pytest.fixture
def copied():
    """The value that a page offers to copy."""

    def find(response):
        return html.unescape(re.search(r'"copyable">\s*<pre>(.*?)</pre>', response.text).group(1))

    return find


@pytest.fixture
def use_link(new_browser):
    """Posts a one-time link's form, from a browser that nobody is logged in to."""

    def post(link, **fields):
        path, token = re.search(r"(/console/[^#]+)#([\w-]+)", link).groups()
        if "new_password" in fields:
            fields.setdefault("again", fields["new_password"])
        return new_browser().post(path, {"token": token, **(fields or {"opening": ""})})

    return post
