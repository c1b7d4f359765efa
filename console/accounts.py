"""Staff accounts."""

from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.core.validators import validate_email

from console.models import StaffMember
from memory.errors import Problem


def create_admin(*, email: str, password: str) -> StaffMember:
    """Make an admin of every site, or reset one's password."""
    email = email.strip().lower()
    member = StaffMember.objects.filter(email=email).first() or StaffMember(email=email)
    try:
        validate_email(email)
        validate_password(password, member)
    except ValidationError as error:
        raise Problem("bad_request", " ".join(error.messages)) from None
    member.is_owner = member.is_active = True
    member.set_password(password)
    member.save()
    return member


def has_admin() -> bool:
    return StaffMember.objects.filter(is_owner=True).exists()
