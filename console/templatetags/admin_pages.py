"""`{% load admin_pages %}`: the tabs of a site's settings. A new one is one line here."""

from django import template
from django.template import RequestContext
from django.urls import reverse
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

register = template.Library()

_TABS = {
    "site_settings": _("General"),
    "appearance": _("Appearance"),
    "instructions": _("Instructions"),
    "model": _("Model"),
    "tools": _("Tools"),
    "handover": _("Hours and alerts"),
    "privacy": _("Privacy"),
    "retention": _("Retention"),
    "limits": _("Limits"),
    "keys": _("Keys"),
    "staff": _("Staff"),
}


@register.simple_tag(takes_context=True)
def settings_tabs(context: RequestContext) -> list[tuple[StrOrPromise, str, bool]]:
    urls = {name: reverse(f"console:{name}", args=[context["site"].id]) for name in _TABS}
    current = max((url for url in urls.values() if context.request.path.startswith(url)), key=len)
    return [(label, urls[name], urls[name] == current) for name, label in _TABS.items()]
