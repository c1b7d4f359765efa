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
