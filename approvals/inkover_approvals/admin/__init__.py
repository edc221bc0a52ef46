from inkover_approvals.admin import changesets, datasets, overview, queue
from inkover_approvals.admin.mixin import ReviewMixin

__all__ = ["ReviewMixin", "changesets", "datasets", "overview", "queue"]
