"""Inkover's public names."""

from inkover_agents.agents import save_agent
from inkover_agents.budgets import set_budget
from inkover_agents.builder.conversations import open_builder
from inkover_agents.cases.gate import make_live, run_cases
from inkover_agents.cases.verbs import cases_from_review, save_cases
from inkover_agents.chat.conversations import delete_conversation, open_conversation, rename_conversation, take_turn
from inkover_agents.chat.files import attach_file
from inkover_agents.feeds.uploads import delete_feed_file, upload_feed_file
from inkover_agents.notes import delete_note
from inkover_agents.retention import prune_runs
from inkover_agents.runs import start_run, stop_run
from inkover_agents.runtime.replay import replay_run
from inkover_agents.schedules.verbs import delete_schedule, pause_schedule, resume_schedule, save_schedule
from inkover_agents.switches import allow_agents, stop_agents
from inkover_agents.tools.host import register_tool
from inkover_agents.workflows.registry import register_stage
from inkover_approvals.answers import edit, release
from inkover_approvals.approve import approve, confirm_edits, correct
from inkover_approvals.erase import erase
from inkover_approvals.reject import reject
from inkover_approvals.rollback import preview_redo, preview_rollback, redo, rollback
from inkover_approvals.undo import undo
from inkover_staging.administration import set_business_key
from inkover_staging.changesets import open_changeset
from inkover_staging.documents.search import read_document, search_documents
from inkover_staging.documents.verbs import delete_document, upload_documents
from inkover_staging.effective import read
from inkover_staging.errors import InkoverError
from inkover_staging.registry import register
from inkover_staging.stage import stage
from inkover_staging.tables.altering import add_column, change_column, delete_table
from inkover_staging.tables.exporting import export_table
from inkover_staging.tables.importing import import_table
from inkover_staging.tables.updating import update_table
from inkover_staging.tokens import create_token, revoke_token
from inkover_staging.webhooks.verbs import create_webhook, delete_webhook

__all__ = [
    "InkoverError",
    "add_column",
    "allow_agents",
    "approve",
    "attach_file",
    "cases_from_review",
    "change_column",
    "confirm_edits",
    "correct",
    "create_token",
    "create_webhook",
    "delete_conversation",
    "delete_document",
    "delete_feed_file",
    "delete_note",
    "delete_schedule",
    "delete_table",
    "delete_webhook",
    "edit",
    "erase",
    "export_table",
    "import_table",
    "make_live",
    "open_builder",
    "open_changeset",
    "open_conversation",
    "pause_schedule",
    "preview_redo",
    "preview_rollback",
    "prune_runs",
    "read",
    "read_document",
    "redo",
    "register",
    "register_stage",
    "register_tool",
    "reject",
    "release",
    "rename_conversation",
    "replay_run",
    "resume_schedule",
    "revoke_token",
    "rollback",
    "run_cases",
    "save_agent",
    "save_cases",
    "save_schedule",
    "search_documents",
    "set_budget",
    "set_business_key",
    "stage",
    "start_run",
    "stop_agents",
    "stop_run",
    "take_turn",
    "undo",
    "update_table",
    "upload_documents",
    "upload_feed_file",
]
