from django.urls import path

from console.ownership import exports

urlpatterns = [
    path("sites/<uuid:site_id>/export/", exports.export_site, name="export_site"),
    path("customers/<uuid:customer_id>/export/", exports.export_customer, name="export"),
    path("sessions/<uuid:session_id>/export/", exports.export_session, name="export_session"),
]
