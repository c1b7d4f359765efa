"""Who is at the other end of a socket: tokens, identities, and the first write."""

import hmac
import secrets
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal
from uuid import UUID

import jwt
from django.db import IntegrityError, transaction
from django.utils import timezone

from chat.broadcasts import publish
from chat.models import VisitorToken
from memory import customers
from memory.checks import checked_name
from memory.errors import CustomerGone, Problem
from memory.installation import installation_keyring
from memory.merging import merge_visitor
from memory.models import Customer, Site
from memory.queries import rows_by
from memory.sites import identity_secrets

_LATEST_EXPIRY = datetime(9999, 1, 1, tzinfo=UTC).timestamp()


class SignedOut(Exception):
    """The token no longer opens what it did."""

    def __init__(self, reason: Literal["erased", "logout", "merged", "expired"]) -> None:
        self.reason = reason


@dataclass
class Visitor:
    site_id: UUID
    token: str = field(repr=False)
    # From a JWT that was shown on this socket.
    identity: customers.Identity | None = field(default=None, repr=False)
    expires_at: datetime | None = None
    identified: bool = False
    # None until the visitor has written.
    customer_id: UUID | None = None
    _digested: tuple[str, str] = field(default=("", ""), repr=False)

    @property
    def digest(self) -> str:
        if self._digested[0] != self.token:
            self._digested = self.token, installation_keyring().digest("visitor token", self.token)
        return self._digested[1]

    @property
    def group(self) -> str:
        """Reaches the visitor's other tabs, even before there is a customer."""
        return f"visitor.{self.digest}"


def greet(site: Site, token: str | None, identity_token: str | None) -> Visitor:
    """The visitor that a token and a JWT prove. A token that proves nothing is replaced."""
    identity, expires_at = _verified(site, identity_token) if identity_token else (None, None)
    if not (token and hmac.compare_digest(token.encode(errors="replace"), _signed(site, token))):
        token = _new_token(site)
    visitor = Visitor(site.id, token, identity, expires_at, identified=identity is not None)
    try:
        holder = _holder(visitor)
    except (SignedOut, CustomerGone):
        holder, visitor.token = None, _new_token(site)
    if identity:
        _identify(site, visitor, identity, holder)
    elif holder:
        visitor.customer_id, visitor.identified = holder.id, holder.identified
    return visitor


def customer_of(visitor: Visitor) -> Customer | None:
    """Asked for every frame, so that a logout, an expiry or an erasure holds at once."""
    if visitor.expires_at and visitor.expires_at <= timezone.now():
        raise SignedOut("expired")
    try:
        customer = _holder(visitor)
    except CustomerGone:
        raise SignedOut("erased") from None
    if visitor.customer_id and not customer:
        raise SignedOut("erased")
    if visitor.identity and not customer:
        # They may have written on another channel or device since this socket opened.
        with suppress(CustomerGone):
            customer = customers.find_customer(visitor.site_id, visitor.identity["external_id"])
            _bind(visitor, customer.id)
    if customer and customer.identified != visitor.identified:
        raise SignedOut("merged")
    visitor.customer_id = customer.id if customer else None
    return customer


def enrol(visitor: Visitor) -> Customer:
    """A visitor's first write is what makes them a customer."""
    # Another tab may be first, and then its customer stands.
    with suppress(IntegrityError):
        if visitor.identity:
            external_id = visitor.identity["external_id"]
            _bind(visitor, customers.find_or_create_customer(visitor.site_id, external_id).id)
        else:
            customer_id = customers.new_customer_key()
            with transaction.atomic():
                customers.create_anonymous_customer(visitor.site_id, customer_id)
                VisitorToken.objects.create(customer_id=customer_id, digest=visitor.digest)
    publish(visitor.group, "session")
    customer = customer_of(visitor)
    assert customer is not None
    return customer


def log_out(visitor: Visitor) -> None:
    VisitorToken.objects.filter(digest=visitor.digest).update(revoked=True)
    publish(visitor.group, "logout")


def _identify(
    site: Site, visitor: Visitor, identity: customers.Identity, holder: Customer | None
) -> None:
    external_id = identity["external_id"]
    if holder and not holder.identified:
        customer = customers.find_or_create_customer(site.id, external_id)
        with suppress(CustomerGone):  # Another tab has merged them already.
            merge_visitor(visitor_id=holder.id, customer_id=customer.id)
    elif holder and customers.identity_of(holder)["external_id"] != external_id:
        log_out(visitor)
    # A token that anonymous tabs may hold must never come to open an identified customer.
    if not holder or customers.identity_of(holder).get("external_id") != external_id:
        visitor.token = _new_token(site)
    with suppress(CustomerGone):
        _bind(visitor, customers.find_customer(site.id, external_id).id)


def _bind(visitor: Visitor, customer_id: UUID) -> None:
    with customers.writing(customer_id) as customer:
        customers.update_identity(customer, **(visitor.identity or {}))
        VisitorToken.objects.update_or_create(
            digest=visitor.digest, customer=customer, defaults={"expires_at": visitor.expires_at}
        )
    visitor.customer_id = customer_id


def _holder(visitor: Visitor) -> Customer | None:
    for row in rows_by(VisitorToken, ("digest",), [visitor.digest]):
        if row.revoked:
            raise SignedOut("logout")
        if row.expires_at and row.expires_at <= timezone.now():
            raise SignedOut("expired")
        return customers.load_customer(row.customer_id)
    return None


def _new_token(site: Site) -> str:
    return _signed(site, secrets.token_urlsafe(24)).decode()


def _signed(site: Site, token: str) -> bytes:
    """Signed so that a browser can't pick a token that another could guess."""
    nonce = token.partition(".")[0]
    signature = installation_keyring().digest(f"visitor token at {site.id}", nonce)
    return f"{nonce}.{signature[:32]}".encode(errors="replace")


def _verified(site: Site, token: str) -> tuple[customers.Identity, datetime]:
    cause = "its signature doesn't match the site's identity secret"
    for secret in identity_secrets(site):
        try:
            # A site's clock may run ahead of ours, so the time of issue isn't checked.
            claims = jwt.decode(
                token, secret, ["HS256"], {"require": ["exp", "sub"], "verify_iat": False}
            )
            identity = customers.Identity(external_id=checked_name(claims["sub"], '"sub"'))
            for name in ("name", "email"):
                if isinstance(claims.get(name), str) and claims[name].strip():
                    identity[name] = checked_name(claims[name], f'"{name}"', 320)
            return identity, datetime.fromtimestamp(min(int(claims["exp"]), _LATEST_EXPIRY), UTC)
        except jwt.InvalidSignatureError:
            continue
        except (jwt.InvalidTokenError, Problem, UnicodeError, OverflowError) as error:
            cause = str(error).rstrip(".")
            break
    raise Problem("invalid_identity", f"The identity token was refused: {cause}.")
