from inkover_staging.admin import events, members

__all__ = ["events", "members"]
