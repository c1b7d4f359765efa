"""Under /console/sites/<site_id>/."""

from django.urls import path

from console.support import home

urlpatterns = [
    path("", home.site_home, name="site"),
]
