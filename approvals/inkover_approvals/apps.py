from django.conf import settings

from inkover_staging import installation


class ApprovalsConfig(installation.InkoverConfig):
    name = "inkover_approvals"
    verbose_name = "Review"

    def ready(self) -> None:
        from simple_history.signals import pre_create_historical_record

        from inkover_approvals import edits, jobs  # noqa: F401  It adds its kinds of job.
        from inkover_approvals.desk import groups, mail
        from inkover_approvals.writing.author import stamp_history
        from inkover_staging import registry, tasks

        # A host that forgot it would have its people's edits overwritten, so it is not left to the host.
        if edits.MIDDLEWARE not in settings.MIDDLEWARE:
            settings.MIDDLEWARE = [*settings.MIDDLEWARE, edits.MIDDLEWARE]
        registry.dataset_registered.connect(edits.follow)
        for registration in registry.registered().values():
            edits.follow(registration=registration)
        pre_create_historical_record.connect(stamp_history)
        tasks.ticked.connect(groups.prepare)
        tasks.ticked.connect(mail.schedule)
