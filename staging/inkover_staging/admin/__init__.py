from inkover_staging.admin import events, members, tokens, webhooks

__all__ = ["events", "members", "tokens", "webhooks"]
