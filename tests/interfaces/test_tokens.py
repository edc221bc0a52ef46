from datetime import timedelta
from io import StringIO

import pytest
from django.core.management import CommandError, call_command
from django.utils import timezone

from inkover import api
from inkover_agents.models import Agent, Run
from inkover_agents.outside import runs as outside
from inkover_approvals import rest as approvals_rest
from inkover_audit.models import Event
from inkover_staging.models import Membership, Proposal, Token
from inkover_staging.rest.base import ApiViewSet
from tests.interfaces.conftest import Rest, as_agent, as_person, refusal
from tests.verbs import live, raw_update, staged, update


def command(*arguments):
    call_command("create_token", *arguments, stdout=(printed := StringIO()))
    return Rest(printed.getvalue().strip())


def test_a_token_is_stored_hashed_and_never_logged(script):
    assert script.token[4:] not in str([*Token.objects.values(), *Event.objects.values()])
    assert Token.objects.get().expires_at - timezone.now() > timedelta(days=89)


@pytest.mark.parametrize("end", ["expired", "revoked", "deactivated"])
def test_a_token_that_has_ended_opens_nothing(script, editor, end):
    assert script.get("runs/").status_code == 200
    if end == "expired":
        Token.objects.update(expires_at=timezone.now())
    elif end == "revoked":
        assert script.send(f"tokens/{Token.objects.get().pk}/revoke/").json()["state"] == "revoked"
    else:
        type(editor).objects.update(is_active=False)

    assert refusal(script.get("runs/")) == (401, "authentication_failed")


def test_only_its_user_and_owners_see_and_revoke_a_token(script, reviewer, owner):
    path = f"tokens/{Token.objects.get().pk}/revoke/"

    assert (as_person(reviewer).send(path).status_code, as_person(owner).send(path).status_code) == (404, 200)
    assert [token["user"] for token in as_person(reviewer).listed("tokens/")] == ["reviewer"] * 2


def test_a_token_is_for_one_organization(script, editor, elsewhere):
    Membership.objects.create(user=editor, organization=elsewhere, role="owner")
    theirs = api.open_changeset(title="Theirs", actor=editor, organization=elsewhere)

    assert script.listed("changesets/", organization="elsewhere") == script.listed("changesets/") == []
    assert script.get("datasets/", {"organization": "elsewhere"}).status_code == 404
    assert script.stage(theirs.pk, dataset="accounts").status_code == 404


def test_the_command_makes_an_agent_token(editor, viewer, lamp):
    agent = command("editor", "--name", "pricer", "--dataset", "products:price", "--dataset", "tags:")
    writable = {d["name"]: [c["name"] for c in d["columns"] if c["writable"]] for d in agent.listed("datasets/")}
    assert writable == {"products": ["price"], "tags": []}

    for wrong, cause in [
        (["editor", "--dataset", "products"], "needs a name"),
        (["editor", "--name", "x", "--dataset", "product"], "no dataset 'product'"),
        (["editor", "--name", "x", "--dataset", "products:cost"], "no writable field 'cost'"),
        (["viewer", "--name", "x", "--dataset", "products"], "needs the role editor"),
        (["editor", "--days", "0"], "from 1 to"),
    ]:
        with pytest.raises(CommandError, match=cause):
            command(*wrong)


def test_an_agent_sees_only_its_fields_datasets_and_changesets(editor, lamp):
    agent = as_agent(editor, datasets={"products": {"read": ["name"], "write": ["price"]}})
    theirs, mine = staged(editor, "products", update(lamp, stock=5)), agent.open()

    assert agent.listed("datasets/products/records/")[0]["values"] == {"name": "Lamp", "price": "10.00"}
    assert agent.stage(mine, update(lamp, name="Light", price=1)).json()["counts"] == {"invalid": 1, "pending": 1}
    assert [agent.stage(mine, dataset="tags").status_code, agent.stage(theirs.pk).status_code] == [404, 404]
    assert [found["changeset"] for found in agent.listed("proposals/")] == [mine]


def test_an_agents_changeset_is_a_run_that_remembers_what_it_read(agent, reviewer, lamp):
    changeset = agent.open()
    agent.get("datasets/products/records/")
    raw_update(lamp, name="Changed")
    agent.stage(changeset, update(lamp, name="Light"))
    agent.send(f"changesets/{changeset}/close/")

    run = Run.objects.get()
    assert (run.status, run.agent.name, run.logged) == ("succeeded", "helper (outside)", 2)
    assert len(api.approve(run.changeset, actor=reviewer).stale) == 1


@pytest.mark.parametrize("verb", ["approve", "reject", "rollback", "redo"])
def test_the_verbs_refuse_an_agent_even_if_a_view_lets_it_in(owner, lamp, monkeypatch, verb):
    agent, changeset = as_agent(owner), staged(owner, "products", update(lamp, price=1))
    monkeypatch.setattr(approvals_rest.Changesets, "for_agents", [verb])
    monkeypatch.setattr(ApiViewSet, "for_agents", ["create"])

    for response in (
        agent.send(f"changesets/{changeset.pk}/{verb}/"),
        agent.send("agents/", definition={"name": "mine", "instructions": "Anything."}),
    ):
        assert (response.status_code, "Only a person may" in response.json()["error"]["message"]) == (403, True)
    assert (live(lamp, "price"), Proposal.objects.get().status, Agent.objects.count()) == (10, "pending", 0)


def test_the_limit_covers_all_that_waits(editor, lamp):
    agent = as_agent(editor, limit=1)
    first, second = agent.open(), agent.open()
    assert refusal(agent.stage(first, update(lamp, name="Light", price=1))) == (422, "limit_reached")
    assert agent.stage(first, update(lamp, price=1)).status_code == 200
    assert refusal(agent.stage(second, update(lamp, name="Light"))) == (422, "limit_reached")

    api.reject(Proposal.objects.all(), actor=editor)
    assert agent.stage(second, update(lamp, name="Light")).json()["counts"] == {"pending": 1}


@pytest.mark.parametrize("scope", ["agent", "organization", "everything"])
def test_an_agent_obeys_stop_switches(agent, admin_user, organization, lamp, scope):
    changeset = agent.open()
    scope = {"agent": Agent.objects.get(), "organization": organization}.get(scope, scope)
    assert api.stop_agents(scope, actor=admin_user) == 1

    assert agent.stage(changeset, update(lamp, price=1)).status_code == 409
    assert agent.send("changesets/", title="Again").status_code == 409
    assert agent.get("datasets/products/records/").status_code == 409
    assert "has stopped" in agent.tool("count_records")["error"]
    api.allow_agents(scope, actor=admin_user)
    assert agent.stage(agent.open(), update(lamp, price=1)).status_code == 200


def test_runs_end_when_their_token_is_revoked_or_they_are_rolled_back(agent, editor):
    agent.open(), agent.open()
    api.rollback(Run.objects.first().changeset, actor=editor)
    api.revoke_token(Token.objects.get(), actor=editor)
    outside.sweep()

    reasons = list(Run.objects.filter(status="stopped").order_by("pk").values_list("reason", flat=True))
    assert reasons == ["Its changeset was rolled back.", "Its token was revoked."]
    with pytest.raises(api.InkoverError, match="runs outside"):
        api.start_run("helper (outside)", actor=editor)
