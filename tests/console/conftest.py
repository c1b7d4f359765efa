"""The cast. Each is a logged-in test client, with its `member`; the password is `PASSWORD`."""

import pytest
from django.test import Client

from console.models import Membership, StaffMember
from memory.sites import create_site

PASSWORD = "a long enough password"


def _logged_in(name, site=None, role=None, **fields):
    member = StaffMember(email=f"{name.lower()}@example.com", name=name, **fields)
    member.set_password(PASSWORD)
    member.save()
    if site:
        Membership.objects.create(member=member, site=site, role=role)
    client = Client(headers={"host": "localhost"})
    client.force_login(member, "django.contrib.auth.backends.ModelBackend")
    client.member, client.password = member, PASSWORD
    return client


@pytest.fixture
def other_site(installation):
    return create_site(name="Another shop", origins=["https://other.example"])


@pytest.fixture
def anonymous(installation):
    return Client(headers={"host": "localhost"})


@pytest.fixture
def owner(installation):
    return _logged_in("Olive", is_owner=True)


@pytest.fixture
def admin(site):
    return _logged_in("Amir", site, "admin")


@pytest.fixture
def support(site):
    return _logged_in("Sana", site, "support")


@pytest.fixture
def outsider(other_site):
    """Another site's admin."""
    return _logged_in("Otto", other_site, "admin")
