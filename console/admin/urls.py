from django.contrib.auth.views import LoginView, LogoutView
from django.urls import path
from django.views.generic import RedirectView

_home = RedirectView.as_view(url="/console/")
_site = "sites/<uuid:site_id>/"

urlpatterns = [
    path(
        "login/",
        LoginView.as_view(template_name="console/admin/login.html", next_page="/console/"),
        name="login",
    ),
    path("logout/", LogoutView.as_view(next_page="console:login"), name="logout"),
    path("account/", _home, name="account"),
    path("sites/new/", _home, name="new_site"),
    path(f"{_site}settings/", _home, name="site_settings"),
    path(f"{_site}knowledge/", _home, name="knowledge"),
    path(f"{_site}knowledge/new/", _home, name="knowledge_new"),
    path(f"{_site}audit/", _home, name="audit"),
]
