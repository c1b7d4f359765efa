"""A site's knowledge: its sources, their passages, and entries written by hand."""

from typing import Any
from uuid import UUID

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Count
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST, require_safe

from chat.knowledge import store
from chat.knowledge.readers import EXTENSIONS, MAX_FILE_BYTES, Section
from chat.knowledge.readers.passages import clean
from chat.knowledge.search import search_knowledge
from console.access import access_session, access_site, member_of
from console.admin.configuring import record_change
from console.admin.forms import Form, TextField, posted
from console.admin.rehearsal import MAX_QUESTION_CHARACTERS, rehearse
from console.admin.settings_forms import AddressField
from console.support.prose import as_html
from inference.ranking.query import make_query
from memory import audit
from memory.checks import checked_text, is_blank
from memory.engines import embedder
from memory.errors import Problem, Unreadable
from memory.models import KnowledgeSource, Message, Passage, Site
from memory.transcripts import find_message, text_of

_A_PAGE = 25
_NEAR_MISSES = 3


class _HelpSiteForm(Form):
    url = AddressField(
        label=_("A help page or a sitemap"),
        help_text=_("The pages under it are read now, and again every day."),
    )


class _EntryForm(Form):
    title = forms.CharField(label=_("Question or title"), max_length=2000)
    text = TextField(label=_("Answer"), rows=10, max_length=20_000)
    url = AddressField(label=_("A page to link to"), required=False, help_text=_("Optional."))

    def clean_text(self) -> str:
        if is_blank(clean(self.cleaned_data["text"])):
            raise forms.ValidationError(self.fields["text"].error_messages["required"])
        return str(self.cleaned_data["text"])


def knowledge(request: HttpRequest, site_id: UUID) -> HttpResponse:
    site = access_site(request, site_id, admin=True)
    form = _HelpSiteForm(posted(request))
    if form.is_valid():
        store.add_help_site(site_id=site.id, url=form.cleaned_data["url"])
        record_change(member_of(request), site, "knowledge.help_site")
        return redirect("console:knowledge", site.id)
    context = {"form": form, "extensions": ",".join(EXTENSIONS), "max_bytes": MAX_FILE_BYTES}
    return render(request, "console/admin/knowledge.html", _sources(request, site) | context)


@require_safe
def sources(request: HttpRequest, site_id: UUID) -> HttpResponse:
    site = access_site(request, site_id, admin=True)
    return render(request, "console/admin/parts/sources.html", _sources(request, site))


@require_POST
def try_question(request: HttpRequest, site_id: UUID) -> HttpResponse:
    site = access_site(request, site_id, admin=True)
    context: dict[str, Any] = {"site": site, "near_misses": []}
    try:
        question = checked_text(request.POST.get("question", ""), limit=MAX_QUESTION_CHARACTERS)
        context["reply"] = reply = rehearse(site, question)
        context["answer"] = as_html(reply.text)
        if not reply.passages:
            query = make_query(question, embedder())
            context["near_misses"] = search_knowledge(site, query, _NEAR_MISSES, floor=False)
    except Problem as problem:
        context["problem"] = problem.message
    return render(request, "console/admin/parts/tried.html", context)


@require_safe
def source(request: HttpRequest, site_id: UUID, source_id: UUID) -> HttpResponse:
    site = access_site(request, site_id, admin=True)
    found = get_object_or_404(KnowledgeSource, site=site, id=source_id)
    passages = found.passage_set.defer("vectors").order_by("created_at", "id")
    page = Paginator(passages, _A_PAGE).get_page(request.GET.get("page"))
    context = {"site": site, "source": found, "page": page, "by_hand": store.BY_HAND}
    return render(request, "console/admin/source.html", context)


@require_POST
def read_again(request: HttpRequest, site_id: UUID, source_id: UUID) -> HttpResponse:
    site = access_site(request, site_id, admin=True)
    found = get_object_or_404(KnowledgeSource, site=site, id=source_id, crawled=True)
    if found.pages_so_far is None:
        store.add_help_site(site_id=site.id, url=found.name)
        record_change(member_of(request), site, "knowledge.help_site")
    return redirect("console:knowledge", site.id)


@require_POST
def delete_source(request: HttpRequest, site_id: UUID, source_id: UUID) -> HttpResponse:
    site = access_site(request, site_id, admin=True)
    store.remove_source(get_object_or_404(KnowledgeSource, site=site, id=source_id))
    record_change(member_of(request), site, "knowledge.source_deleted")
    messages.success(request, _("Deleted."))
    return redirect("console:knowledge", site.id)


def new_entry(request: HttpRequest, site_id: UUID) -> HttpResponse:
    """Support staff may write one too, but only to answer a question that went unanswered."""
    site = access_site(request, site_id, admin="message" not in request.GET)
    asked = _unanswered(request, site) if "message" in request.GET else {}
    form = _EntryForm(posted(request))
    if form.is_valid():
        written_in = store.write_entry(site.id, Section(**form.cleaned_data))
        record_change(member_of(request), site, "knowledge.entry_written")
        messages.success(request, _("The agent can answer from this entry now."))
        if asked:
            return redirect("console:session", asked["session_id"])
        return redirect("console:source", site.id, written_in.id)
    return render(request, "console/admin/entry.html", {"site": site, "form": form, **asked})


def edit_passage(request: HttpRequest, site_id: UUID, passage_id: UUID) -> HttpResponse:
    site = access_site(request, site_id, admin=True)
    passage = _live_passage(site, passage_id)
    form = _EntryForm(posted(request), initial=vars(passage))
    if form.is_valid():
        store.write_entry(site.id, Section(**form.cleaned_data), replacing=passage)
        record_change(member_of(request), site, "knowledge.passage_changed")
        messages.success(request, _("Saved."))
        return redirect("console:source", site.id, passage.source_id)
    context = {"site": site, "form": form, "passage": passage, "by_hand": store.BY_HAND}
    return render(request, "console/admin/entry.html", context)


@require_POST
def delete_passage(request: HttpRequest, site_id: UUID, passage_id: UUID) -> HttpResponse:
    site = access_site(request, site_id, admin=True)
    passage = _live_passage(site, passage_id)
    store.remove_passage(passage)
    record_change(member_of(request), site, "knowledge.passage_deleted")
    messages.success(request, _("Deleted."))
    return redirect("console:source", site.id, passage.source_id)


def _live_passage(site: Site, passage_id: UUID) -> Passage:
    return get_object_or_404(Passage, site=site, id=passage_id, source__isnull=False)


def _sources(request: HttpRequest, site: Site) -> dict[str, Any]:
    rows = KnowledgeSource.objects.filter(site=site).annotate(passages=Count("passage"))
    page = Paginator(rows.order_by("-created_at"), _A_PAGE).get_page(request.GET.get("page"))
    now = timezone.now()
    listed = [
        (row, row.pages_so_far is not None or (row.crawl_due_at or now) < now) for row in page
    ]
    busy = any(reading for _row, reading in listed)
    return {"site": site, "page": page, "sources": listed, "busy": busy, "by_hand": store.BY_HAND}


def _unanswered(request: HttpRequest, site: Site) -> dict[str, Any]:
    try:
        replies = Message.objects.filter(session__site=site, unanswered=True)
        reply = replies.get(id=UUID(request.GET["message"]))
    except (ValueError, Message.DoesNotExist):
        raise Http404 from None
    customer, session = access_session(request, reply.session_id)
    try:
        question = text_of(customer, find_message(session, reply.reply_to or 0))
    except Unreadable:
        question = None
    if request.method == "GET":
        ids = {"customer_id": customer.id, "session_id": session.id}
        audit.record(site.id, member_of(request).email, "read", "message", **ids)
    return {"session_id": session.id, "question": question}
