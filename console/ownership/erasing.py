"""Erasing one customer or several: what exists, a confirmation, then the receipts."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any
from urllib.parse import quote
from uuid import UUID

from django.conf import settings
from django.core.serializers.json import DjangoJSONEncoder
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_http_methods

from console.access import access_customer, member_of
from console.auditing import record
from console.support.people import people_of
from memory.customers import recipients_of
from memory.erasure import count_rows_of, erase_customers
from memory.models import Customer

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


@require_http_methods(["GET", "POST"])
def erase(request: HttpRequest, customer_id: UUID) -> HttpResponse:
    customer = access_customer(request, customer_id, admin=True)
    if request.POST.get("confirmed"):
        return receipts_page(request, [customer])
    back = reverse("console:customer", args=[customer.id])
    return confirmation_page(request, [customer], back, unticked=request.method == "POST")


def confirmation_page(
    request: HttpRequest, customers: list[Customer], back: str, *, unticked: bool
) -> HttpResponse:
    """Its form posts to the same path, with `confirmed`."""
    people = list(people_of(customers).values())
    for customer in customers:
        record(request, "read", "customer", customer)
    counts = count_rows_of([customer.id for customer in customers]).values()
    context = {
        "people": people,
        "back": back,
        "unticked": unticked,
        **_together(counts, [person.read(recipients_of) for person in people]),
    }
    return render(request, "console/ownership/erase.html", context, status=400 if unticked else 200)


def receipts_page(request: HttpRequest, customers: list[Customer]) -> HttpResponse:
    receipts = erase_customers(customers, by=member_of(request).email)
    plain = [asdict(receipt) for receipt in receipts]
    as_json = json.dumps(plain if len(plain) > 1 else plain[0], cls=DjangoJSONEncoder, indent=2)
    context = {
        "receipts": receipts,
        "last": receipts[-1],
        "on_postgresql": settings.ON_POSTGRESQL,
        "failed": len(customers) - len(receipts),
        "keys_destroyed": sum(receipt.keys_destroyed for receipt in receipts),
        "download": f"data:application/json,{quote(as_json)}",
        **_together([each.removed for each in receipts], [each.recipients for each in receipts]),
    }
    return render(request, "console/ownership/erased.html", context)


def _together(
    counts: Iterable[Mapping[str, int]], recipients: list[list[str] | None]
) -> dict[str, Any]:
    total = sum(map(Counter, counts), Counter[str]())
    sections = [each for each in dict.fromkeys([*_SECTIONS, *total]) if total[each]]
    return {
        "customers": len(recipients),
        "counts": [(_SECTIONS.get(each, each), total[each]) for each in sections],
        "recipients": sorted({name for names in recipients for name in names or []}),
        "recipients_unreadable": None in recipients,
    }
