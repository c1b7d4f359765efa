"""PDF files."""

from io import BytesIO

from chat.knowledge.readers.passages import Section, clean, outline_sections
from memory.decoding import UnreadableFile


def read_pdf(name: str, data: bytes) -> list[Section]:
    from pypdf import PdfReader

    try:
        pages = [clean(page.extract_text()) for page in PdfReader(BytesIO(data)).pages]
    except Exception:
        raise UnreadableFile("This PDF is damaged or encrypted.") from None
    if not "".join(pages).strip():
        raise UnreadableFile("This PDF looks scanned: it holds no text.")
    return outline_sections([*pages], name)
