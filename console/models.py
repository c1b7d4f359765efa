from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.db import models

from memory.models import Row, Site


class StaffMember(Row, AbstractBaseUser):
    holds_customer_data = False

    email = models.EmailField(unique=True)
    name = models.CharField(max_length=200, blank=True)
    # An admin of every site, who can also add sites.
    is_owner = models.BooleanField(default=False)
    is_active = models.BooleanField(default=True)

    objects = BaseUserManager()

    USERNAME_FIELD = "email"


class Membership(Row):
    holds_customer_data = False

    class Role(models.TextChoices):
        SUPPORT = "support"
        ADMIN = "admin"

    member = models.ForeignKey(StaffMember, models.CASCADE)
    site = models.ForeignKey(Site, models.CASCADE)
    role = models.CharField(max_length=10, choices=Role)

    class Meta:
        constraints = [models.UniqueConstraint("member", "site", name="one_role_a_site")]


class OneTimeLink(Row):
    """Only a hash of its token is kept. Using the link deletes the row."""

    holds_customer_data = False

    class Purpose(models.TextChoices):
        SETUP = "setup"
        INVITATION = "invitation"
        RESET = "reset"

    purpose = models.CharField(max_length=10, choices=Purpose)
    digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()
    email = models.EmailField(blank=True)
    # Who may have seen the token, so that it doesn't outlast their rights.
    made_by = models.ForeignKey(StaffMember, models.CASCADE, null=True)
    site = models.ForeignKey(Site, models.CASCADE, null=True)
    role = models.CharField(max_length=10, choices=Membership.Role, blank=True)


class SavedReply(Row):
    holds_customer_data = False

    site = models.ForeignKey(Site, models.CASCADE)
    title = models.CharField(max_length=80)
    text = models.TextField(max_length=10_000)
