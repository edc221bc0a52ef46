from inkover_staging.admin import documents, events, members, tokens, webhooks

__all__ = ["documents", "events", "members", "tokens", "webhooks"]
