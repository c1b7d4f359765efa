"""The list of customers, a customer's page, and erasing them there."""

import json
from dataclasses import asdict
from urllib.parse import quote
from uuid import UUID

from django.core.serializers.json import DjangoJSONEncoder
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext, gettext_noop
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from chat.handover.sessions import set_blocked
from console.access import access_customer, access_site, member_of, staff_of
from console.auditing import record
from console.paging import page_of
from console.support.facts import newest_facts, shown_facts
from console.support.listing import session_rows
from console.support.live import changed
from console.support.people import people_of, person_of
from memory.customers import living_customers, recipients_of
from memory.erasure import count_rows, erase_customer
from memory.models import Session
from memory.profiles import profile_of

_SECTIONS = {
    "sessions": _("Sessions"),
    "messages": _("Messages, with their receipts and ratings"),
    "facts": _("Facts, with their history"),
    "fact_sources": _("Links from facts to messages"),
    "summaries": _("Revisions of summaries"),
    "profiles": _("Revisions of the profile"),
    "notes": _("Private notes"),
    "actions": _("Actions"),
    "evidence": _("Evidence"),
}
# A receipt is in English. Its page shows these in the reader's language.
_TRANSLATED_REMAINS = (
    gettext_noop(
        "Backups of the content hold this customer's rows sealed, with no key to open them."
    ),
    gettext_noop(
        "Backups of the key database hold the key until they are deleted, or until the master key "
        "that wrapped it is destroyed."
    ),
    gettext_noop(
        "Each recipient keeps what it was sent under its own terms. The erasure did not reach it."
    ),
)


@require_safe
def customer_list(request: HttpRequest, site_id: UUID) -> HttpResponse:
    site = access_site(request, site_id)
    customers = living_customers().filter(site=site).order_by("-last_seen_at")
    page = page_of(request, lambda rows: customers[rows])
    sessions = Session.objects.filter(customer__in=page.rows).values_list("customer")
    counts = dict(sessions.annotate(Count("id")))
    record(request, "read", "customer list", site)
    rows = [(person, counts.get(each, 0)) for each, person in people_of(page.rows).items()]
    return render(request, "console/support/customers.html", {"page": page, "rows": rows})


@require_safe
def customer_page(request: HttpRequest, customer_id: UUID) -> HttpResponse:
    customer = access_customer(request, customer_id)
    person, staff = person_of(customer), list(staff_of(customer.site))
    sessions = Session.objects.filter(customer=customer).order_by("-updated_at", "id")
    session_page = page_of(request, lambda rows: sessions[rows], "sessions")
    fact_page = page_of(request, lambda rows: newest_facts(customer)[rows], "facts")
    record(request, "read", "customer", customer)
    context = {
        "customer": customer,
        "person": person,
        "profile": person.read(profile_of),
        "facts": shown_facts(person, fact_page.rows),
        "fact_page": fact_page,
        "rows": session_rows(session_page.rows, {customer.id: person}, staff),
        "session_page": session_page,
    }
    return render(request, "console/support/customer.html", context)


@require_POST
def block(request: HttpRequest, customer_id: UUID) -> HttpResponse:
    customer, blocked = access_customer(request, customer_id), bool(request.POST.get("blocked"))
    set_blocked(customer_id=customer.id, blocked=blocked)
    record(request, "changed", "customer blocked" if blocked else "customer unblocked", customer)
    return changed()


@require_http_methods(["GET", "POST"])
def erase(request: HttpRequest, customer_id: UUID) -> HttpResponse:
    customer = access_customer(request, customer_id, admin=True)
    if not request.POST.get("confirmed"):
        person = person_of(customer)
        record(request, "read", "customer", customer)
        context = {
            "person": person,
            "counts": _named(count_rows(customer.id)),
            "recipients": person.read(recipients_of),
        }
        status = 400 if request.method == "POST" else 200
        return render(request, "console/support/erase.html", context, status=status)

    receipt = erase_customer(customer, by=member_of(request).email)
    as_json = json.dumps(asdict(receipt), cls=DjangoJSONEncoder, indent=2)
    context = {
        "receipt": receipt,
        "counts": _named(receipt.removed),
        "recipients": receipt.recipients,
        "remains": [gettext(line) for line in receipt.remains],
        "download": f"data:application/json,{quote(as_json)}",
    }
    return render(request, "console/support/erased.html", context)


def _named(counts: dict[str, int]) -> list[tuple[str, int]]:
    sections = dict.fromkeys([*_SECTIONS, *counts])
    return [(str(_SECTIONS.get(each, each)), counts[each]) for each in sections if counts.get(each)]
