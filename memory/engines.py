"""Which engine and embedding model serve a site, and what the site has spent today."""

import logging
from functools import cache
from urllib.parse import urlsplit
from uuid import UUID, uuid4

from django.conf import settings
from django.utils import timezone

from inference.embedding import Embedder, EmbeddingUnavailable
from inference.engines import ModelChoice, default_context_tokens
from memory.models import DailyUsage, Site
from memory.queries import select, write

BUILTIN = ModelChoice("builtin")

logger = logging.getLogger(__name__)


@cache
def embedder() -> Embedder | None:
    if settings.EMBEDDING_MODEL is None:
        return None
    try:
        return Embedder(settings.EMBEDDING_MODEL)
    except EmbeddingUnavailable as error:
        logger.warning("The embedding model %s. Ranking by words alone.", error)
        return None


def reply_model(site: Site) -> ModelChoice:
    if not site.model:
        return ModelChoice(settings.MODEL, settings.MODEL_URL)
    key = site.keyring.open(site, "secrets").get("model_key")
    if site.model_url:
        # The operator's key must not follow an address that a site chose.
        return ModelChoice(site.model, site.model_url, key or "")
    return ModelChoice(site.model, settings.PROVIDER_URLS.get(_provider(site.model), ""), key)


def upkeep_model(site: Site) -> ModelChoice:
    if name := settings.MEMORY_MODEL:
        return ModelChoice(name, settings.PROVIDER_URLS.get(_provider(name), ""))
    return reply_model(site)


def context_tokens(model: ModelChoice) -> int:
    return int(settings.CONTEXT_TOKENS or default_context_tokens(model.name))


def as_recipient(model: ModelChoice) -> str:
    """How an erasure receipt names the provider."""
    host = f" at {urlsplit(model.url).hostname}" if model.url else ""
    return f"model {model.name}{host}"


def is_builtin(model: ModelChoice) -> bool:
    return model.name == BUILTIN.name


def cap_reached(site: Site) -> bool:
    if site.daily_token_cap is None:
        return False
    today = select(DailyUsage, "site_id = %s AND day = %s", site.id, timezone.now().date())
    return sum(usage.tokens for usage in today) >= site.daily_token_cap


def spend_tokens(site_id: UUID, tokens: int) -> None:
    if tokens:
        add = """INSERT INTO memory_dailyusage (id, created_at, site_id, day, tokens)
            VALUES (%s, %s, %s, %s, %s) ON CONFLICT (site_id, day)
            DO UPDATE SET tokens = memory_dailyusage.tokens + excluded.tokens"""
        now = timezone.now()
        write(add, uuid4(), now, site_id, now.date(), tokens)


def _provider(name: str) -> str:
    return name.partition(":")[0]
