from inkover_approvals.admin import changesets, queue

__all__ = ["changesets", "queue"]
