import pytest
from django.urls import reverse

from memory.models import AuditEntry, Session
from tests.support.console import words


@pytest.fixture
def session(api):
    api.import_messages([("user", "My locker is 58213"), ("assistant", "Locker 58213, noted.")])
    return Session.objects.get()


def test_a_deleted_message_leaves_a_marker_in_the_readers_language(session, admin, support):
    page = reverse("console:session", args=[session.id])
    delete = reverse("console:delete_message", args=[session.id, 1])
    assert (delete in admin.get(page).text, delete in support.get(page).text) == (True, False)
    assert "Only erasing the customer reaches backups" in words(admin.get(delete))
    assert admin.post(delete).status_code == 400
    assert "58213" in words(admin.get(page))

    after = words(admin.post(delete, {"confirmed": "on"}, follow=True))
    assert "Gone with it: replies 1" in after
    assert ("58213" in after, "because it quoted" in after) == (False, True)
    for path in (page, reverse("console:customer", args=[session.customer_id])):
        japanese = words(admin.get(path, headers={"accept-language": "ja"}))
        assert ("ため、削除されました" in japanese, "deleted" in japanese) == (
            True,
            False,
        )
    assert admin.post(delete, {"confirmed": "on"}).status_code == 302
    assert AuditEntry.objects.get(action="erased").actor == admin.member.email


def test_a_session_is_deleted_once_confirmed_and_its_customer_stays(session, admin):
    delete = reverse("console:delete_session", args=[session.id])
    assert "with its messages (2)" in words(admin.get(delete))
    assert admin.post(delete).status_code == 400
    assert Session.objects.exists()
    assert "The session was deleted" in words(admin.post(delete, {"confirmed": "on"}, follow=True))
    assert not Session.objects.exists()
