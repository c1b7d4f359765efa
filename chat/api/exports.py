"""Downloading the archive of a session, a customer or the whole site."""

from typing import Any

from django.http import StreamingHttpResponse
from ninja import Query, Router, Schema
from pydantic import Field

from chat.api.common import ApiRequest, Error, Id
from chat.threads import pieces_in_thread
from memory import audit
from memory.archive import export
from memory.archive.page import Language
from memory.customers import find_customer
from memory.transcripts import find_session

router = Router(tags=["Exports"])
_ZIP: dict[str, Any] = {
    "response": {frozenset({400, 401, 404}): Error},
    "openapi_extra": {
        "responses": {200: {"description": "OK", "content": {"application/zip": {}}}}
    },
}


class Options(Schema):
    notes: bool = Field(False, description="Include the staff's private notes.")
    language: Language | None = Field(None, description="Of the page; by default the customer's.")


@router.get("/customers/{customer}/export", summary="Export a customer", **_ZIP)
def export_customer(request: ApiRequest, customer: Id, options: Query[Options]) -> Any:
    found = find_customer(request.auth.id, customer)
    subject = export.audit_subject("customer", options.notes)
    audit.record(found.site_id, audit.API, "exported", subject, customer_id=found.id)
    return archive_response(export.export_customer(found.id, **options.model_dump()))


@router.get("/customers/{customer}/sessions/{session}/export", summary="Export a session", **_ZIP)
def export_session(request: ApiRequest, customer: Id, session: Id, options: Query[Options]) -> Any:
    found = find_customer(request.auth.id, customer)
    ids: dict[str, Any] = {"customer_id": found.id, "session_id": find_session(found, session).id}
    subject = export.audit_subject("session", options.notes)
    audit.record(found.site_id, audit.API, "exported", subject, **ids)
    return archive_response(export.export_customer(**ids, **options.model_dump()))


@router.get("/site/export", summary="Export the whole site", **_ZIP)
def export_site(request: ApiRequest, options: Query[Options]) -> Any:
    subject = export.audit_subject("site", options.notes)
    audit.record(request.auth.id, audit.API, "exported", subject)
    return archive_response(export.export_site(request.auth, **options.model_dump()))


def archive_response(pieces: export.Pieces) -> StreamingHttpResponse:
    headers = {
        "Content-Disposition": f'attachment; filename="{export.archive_filename()}"',
        "Cache-Control": "no-store",
        # A proxy that buffers would write the plaintext to its disk.
        "X-Accel-Buffering": "no",
    }
    return StreamingHttpResponse(
        pieces_in_thread(pieces), content_type="application/zip", headers=headers
    )
