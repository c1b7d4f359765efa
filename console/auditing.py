"""What a staff member did to a customer, for the audit log."""

from datetime import timedelta

from django.http import HttpRequest
from django.utils import timezone

from console.access import member_of
from memory import audit
from memory.models import AuditEntry, Customer, Session, Site

# A live page asks again every few seconds, and that is still one read.
ONE_READ = timedelta(minutes=10)


def record(
    request: HttpRequest, action: audit.Action, subject: str, of: Site | Customer | Session
) -> None:
    actor = member_of(request).email
    site_id = of.id if isinstance(of, Site) else of.site_id
    session_id = of.id if isinstance(of, Session) else None
    customer_id = of.id if isinstance(of, Customer) else getattr(of, "customer_id", None)
    about = {"customer_id": customer_id, "session_id": session_id}
    lately = AuditEntry.objects.filter(site=site_id, created_at__gt=timezone.now() - ONE_READ)
    if action != "read" or not lately.filter(actor=actor, action=action, subject=subject, **about):
        audit.record(site_id, actor, action, subject, **about)
