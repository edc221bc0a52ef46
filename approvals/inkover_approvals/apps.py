from django.apps import AppConfig


class ApprovalsConfig(AppConfig):
    name = "inkover_approvals"
    verbose_name = "Review"
    default_auto_field = "django.db.models.BigAutoField"
