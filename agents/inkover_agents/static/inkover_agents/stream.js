// Following a run's event stream.
(() => {
  const STEPS = ["narration", "todos", "prompt", "model", "retry", "feedback", "summary", "stage", "tool_call", "tool_result", "specialist_started", "specialist_finished"];
  const SILENCE = 60_000;

  // Calls `hear(name, data)` once for each event, up to "end", and with "lost" when the connection is. Gives a way to stop.
  // A browser gives up on a stream after an error page, and allows a site six of them, so a hidden tab holds none.
  function listen(url, hear, { after = 0 } = {}) {
    let source, timer, failures = 0;

    function close() {
      source?.close();
      clearTimeout(timer);
    }
    function stop() {
      close();
      document.removeEventListener("visibilitychange", open);
      removeEventListener("online", open);
    }
    function openIn(milliseconds) {
      clearTimeout(timer);
      timer = setTimeout(open, milliseconds);
    }
    function receive({ type, data, lastEventId }) {
      failures = 0;
      after = lastEventId || after;
      if (type === "end") stop();
      else openIn(SILENCE);
      hear(type, JSON.parse(data));
    }
    function open() {
      close();
      if (document.hidden) return;
      source = new EventSource(`${url}?after=${after}`);
      for (const name of [...STEPS, "text", "status", "heartbeat", "end"]) source.addEventListener(name, receive);
      source.onerror = () => {
        close();
        if (failures) hear("lost", {});
        openIn(Math.min(250 * 2 ** failures++, 10_000));
      };
      openIn(SILENCE);
    }

    document.addEventListener("visibilitychange", open);
    addEventListener("online", open);
    open();
    return stop;
  }

  // However often it is called, `work` runs once at a time, with a pause between, and once more after the last call.
  function paced(work, pause = 500) {
    let busy = false, again = false;
    return async () => {
      again = true;
      if (busy) return;
      for (busy = true; again; await new Promise((resume) => setTimeout(resume, pause))) {
        again = false;
        await work();
      }
      busy = false;
    };
  }

  Object.assign(window.inkover, { listen, paced });
})();
