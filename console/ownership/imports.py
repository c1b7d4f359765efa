"""Importing conversations or an archive: a dry run, then the import, each with its progress."""

import io
from typing import Any
from uuid import UUID

from django import forms
from django.core.exceptions import BadRequest
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.utils import translation
from django.utils.translation import gettext, gettext_noop
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST, require_safe

from chat.knowledge.readers import MAX_FILE_BYTES
from console.access import access_site, member_of
from console.admin.forms import Form
from console.admin.uploads import with_progress
from memory import engines
from memory.archive.importing import Progress, import_conversations
from memory.checks import MAX_NAME_CHARACTERS
from memory.customers import find_customer

# What an import reports, named here so that it gets into the catalogue.
REPORTED = [
    gettext_noop("system messages"),
    gettext_noop("developer messages"),
    gettext_noop("tool messages"),
    gettext_noop("tool calls and results"),
    gettext_noop("pieces of reasoning"),
    gettext_noop("hidden messages"),
    gettext_noop("messages of other kinds"),
    gettext_noop("messages on other branches"),
    gettext_noop("deleted messages"),
    gettext_noop("activity messages"),
    gettext_noop("empty messages"),
    gettext_noop("empty conversations"),
    gettext_noop("parts without text"),
    gettext_noop("attachments"),
    gettext_noop("overlong messages"),
    gettext_noop("incomplete conversations"),
    gettext_noop("other files"),
    gettext_noop("A model's instructions and workings are never stored."),
    gettext_noop("They weren't part of the conversation as it was last shown."),
    gettext_noop("They aren't text from the user or the assistant."),
    gettext_noop("They record events, and nobody said them."),
    gettext_noop("They hold no words."),
    gettext_noop("Only text is kept."),
    gettext_noop("A message may have 200,000 characters."),
    gettext_noop("Their earlier messages are held by the provider, and aren't in the file."),
    gettext_noop("They hold no conversations. A ZIP inside a ZIP isn't opened."),
    gettext_noop("unreadable customers"),
    gettext_noop("outdated customers"),
    gettext_noop("conflicting messages"),
    gettext_noop("records of facts and profiles"),
    gettext_noop("records of evidence"),
    gettext_noop("instructions"),
    gettext_noop("knowledge sources"),
    gettext_noop("tools"),
    gettext_noop("The export couldn't read them."),
    gettext_noop("The archive holds what was since deleted or forgotten here."),
    gettext_noop("Their session went another way here."),
    gettext_noop("The customer has turned memory off."),
    gettext_noop("This site keeps no evidence."),
    gettext_noop("This site has its own."),
    gettext_noop("This site has one of the same name."),
    gettext_noop("An admin must add them, with their addresses."),
]


class _ImportForm(Form):
    file = forms.FileField(
        label=_("File"),
        help_text=_("JSON, JSON Lines or a ZIP, up to 50 MB."),
        allow_empty_file=True,
    )
    customer = forms.CharField(
        label=_("The customer’s id"),
        help_text=_(
            "The id that your site knows them by. A new one creates the customer. "
            "A Tsuzuki archive needs none."
        ),
        required=False,
        max_length=MAX_NAME_CHARACTERS,
        widget=forms.TextInput({"autocomplete": "off"}),
    )
    use_model = forms.BooleanField(
        label=_("Derive summaries and facts with the site’s model"),
        help_text=_(
            "It is sent the conversations, and you pay for a call for every 24 messages. "
            "Otherwise the built-in engine does it, at no cost."
        ),
        required=False,
    )


@require_safe
def import_page(request: HttpRequest, site_id: UUID) -> HttpResponse:
    site, form = access_site(request, site_id, admin=True), _ImportForm()
    if engines.is_builtin(engines.upkeep_model(site)):
        del form.fields["use_model"]
    context = {"site": site, "form": form, "max_bytes": MAX_FILE_BYTES}
    return render(request, "console/ownership/import.html", context)


@require_POST
def upload(request: HttpRequest, site_id: UUID) -> StreamingHttpResponse:
    """The last line has the `report`, as HTML."""
    site, me = access_site(request, site_id, admin=True), member_of(request)
    form = _ImportForm(request.POST, request.FILES)
    if not form.is_valid():
        raise BadRequest
    given, dry_run = form.cleaned_data, "dry_run" in request.POST
    # The work outlasts the request, which closes its files.
    file, language = io.BytesIO(given["file"].read()), translation.get_language()

    def work(progress: Progress) -> dict[str, Any]:
        counts = import_conversations(
            site=site,
            external_id=given["customer"] or None,
            filename=given["file"].name,
            file=file,
            by=me.email,
            dry_run=dry_run,
            use_model=given["use_model"],
            progress=progress,
        )
        context = {"site": site, "counts": counts, "dry_run": dry_run}
        if given["customer"] and not dry_run:
            context["customer"] = find_customer(site.id, given["customer"])
        with translation.override(language):
            context["left_out"] = [
                (gettext(kind), count, gettext(why) if (why := counts.why.get(kind)) else "")
                for kind, count in counts.left_out.items()
            ]
            return {"report": render_to_string("console/ownership/import_report.html", context)}

    return with_progress(work)
