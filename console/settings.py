"""The Django settings that only the console needs: logins, and its own middleware."""

AUTH_USER_MODEL = "console.StaffMember"
AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    "django.contrib.auth.backends.ModelBackend",
]
LOGIN_URL = "/console/login/"

CONSOLE_MIDDLEWARE = ["django_htmx.middleware.HtmxMiddleware", "axes.middleware.AxesMiddleware"]
CONSOLE_CONTEXT_PROCESSORS: list[str] = []
