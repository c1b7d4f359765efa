"""The server's half of static/console/live.js, which keeps a page's regions up to date."""

from django.http import HttpResponse


def changed() -> HttpResponse:
    """The answer to an action. The page then asks for itself again, and shows what differs."""
    return HttpResponse(status=204, headers={"HX-Trigger": "changed"})
