from django.urls import path

from console.ownership import imports

urlpatterns = [
    path("sites/<uuid:site_id>/import/", imports.import_page, name="import"),
    path("sites/<uuid:site_id>/import/upload", imports.upload, name="import_upload"),
]
