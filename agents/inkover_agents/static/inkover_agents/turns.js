// The turns of a chat: putting fresh ones in place, and showing what a run does as it does it.
(() => {
  const { listen, make } = window.inkover;
  const MOST_LINES = 200;
  const list = document.getElementById("chat-turns");
  const scroller = document.getElementById("chat-scroll");
  const eventsOf = (turn) => `${document.getElementById("chat").dataset.runs}${turn.dataset.run}/events/`;
  const active = () => list?.querySelector("[data-active]");
  let followed;

  // The newest line stays in sight, unless the reader has scrolled away from it.
  function staying(change) {
    const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 60;
    change();
    if (atEnd) scroller.scrollTop = scroller.scrollHeight;
    return atEnd;
  }

  function draw(turn, name, { label, agent, narration, todos }) {
    const lines = turn.querySelector(".chat-work ol");
    const own = agent === turn.dataset.agent;
    const add = (className, text) => lines.append(make("li", { className: `${className} ${own ? "" : "specialist"}` }, text));
    if (todos && own) {
      turn.querySelector(".chat-todos").replaceChildren(...todos.map((todo) => make("li", { className: todo.status }, todo.content)));
    }
    if (name === "narration") add("said", narration);
    else if (["tool_call", "specialist_started"].includes(name)) add("going", label);
    else if (["tool_result", "todos", "specialist_finished"].includes(name)) {
      const [, subject, outcome] = label.match(/^(.*) (\w+)$/s);
      const started = [`Calling ${subject}`, `${subject} started`];
      if (![...lines.querySelectorAll(".going")].some((line) => started.includes(line.textContent))) add("going", started[0]);
      const line = [...lines.querySelectorAll(".going")].findLast((one) => started.includes(one.textContent));
      line.classList.replace("going", outcome);
      line.textContent = outcome === "failed" || name === "specialist_finished" ? label : subject;
    } else if (["retry", "feedback", "summary", "stage"].includes(name)) add("noted", label);
    while (lines.children.length > MOST_LINES) lines.firstChild.remove();
  }

  // Text that is still arriving. It gives way to the narration or the answer that it turns out to be.
  function write(turn, name, { text, adds, step }) {
    const place = turn.querySelector(".chat-saying");
    if (name === "text") place.textContent = adds ? place.textContent + text : text;
    else if (step && name !== "model") place.textContent = "";
  }

  function pulse(turn, name, { status, label }) {
    const sign = turn.querySelector(".chat-pulse");
    if (!sign || name === "end") return;
    if (name === "lost") sign.textContent = "The connection was lost. Reconnecting";
    else if (status === "queued") sign.textContent = "Waiting for a worker";
    else if (name === "heartbeat") sign.textContent = "Still working";
    else sign.textContent = ["tool_call", "specialist_started", "stage"].includes(name) ? label : "Working";
  }

  // Follows the turn that is going, from its first step. `changed` is called when there may be more to fetch.
  function follow(changed) {
    const { id } = active() ?? {};
    if (!id || id === followed) return;
    followed = id;
    const stop = listen(eventsOf(active()), (name, data) => {
      const turn = document.getElementById(id);
      if (!turn?.matches("[data-active]")) return stop();
      staying(() => (draw(turn, name, data), write(turn, name, data), pulse(turn, name, data)));
      if (["tool_result", "stage", "end"].includes(name) || (name === "model" && data.label !== "Asked the model")) changed();
    });
  }

  function replace(old, fresh) {
    if (old.dataset.state === fresh.dataset.state) return;
    if (old.matches("[data-active]") && fresh.matches("[data-active]")) {
      // The stream draws its work. Only what it has staged comes from the server.
      const staged = fresh.querySelector(".chat-staged");
      if (staged && staged.textContent !== old.querySelector(".chat-staged")?.textContent) {
        old.querySelector(".chat-staged")?.remove();
        old.querySelector("footer").before(staged);
      }
      return;
    }
    if (old.matches("[data-active]")) document.getElementById("chat-announce").textContent = fresh.querySelector(".chat-answer").textContent;
    old.replaceWith(fresh);
  }

  // A long answer is shown from its start.
  function merge(page) {
    const going = active();
    const atEnd = staying(() => {
      for (const fresh of page.querySelectorAll(".chat-turn")) {
        const old = document.getElementById(fresh.id);
        if (old) replace(old, fresh);
        else list.append(fresh);
      }
    });
    const answer = atEnd && going && document.querySelector(`#${going.id} .chat-answer`);
    if (answer) scroller.scrollTop = Math.min(scroller.scrollTop, answer.offsetTop - 8);
  }

  function prepend(page) {
    const fromEnd = scroller.scrollHeight - scroller.scrollTop;
    list.prepend(...page.querySelectorAll(".chat-turn"));
    if (!page.querySelector("#chat-earlier button")) document.getElementById("chat-earlier").replaceChildren();
    scroller.scrollTop = scroller.scrollHeight - fromEnd;
  }

  // A turn that has ended tells its steps when they are opened.
  document.addEventListener("toggle", ({ target }) => {
    const turn = target.closest(".chat-turn:not([data-active])");
    if (!turn || !target.open || target.dataset.told) return;
    target.dataset.told = true;
    listen(eventsOf(turn), (name, data) => draw(turn, name, data));
  }, true);

  window.inkover.turns = { active, follow, merge, prepend, staying };
})();
