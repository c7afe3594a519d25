(() => {
  const form = document.getElementById("say"), transcript = document.getElementById("transcript");
  const state = document.getElementById("socket-state"), sessionLink = document.getElementById("session-link");
  const unanswered = new Map();  // by ref, which is also the message's id, so sending it again is safe
  const bubbles = new Map();  // by turn, since several messages may share one answer
  let send = null;

  function add(role, text) {
    const message = document.createElement("article"), bubble = document.createElement("div");
    message.className = `tl-message tl-${role}`;
    bubble.className = "tl-bubble tl-text";
    bubble.dir = "auto";
    bubble.textContent = text;
    message.append(bubble);
    transcript.append(message);
    return bubble;
  }

  function bubbleOf(turnId) {
    if (!bubbles.has(turnId)) bubbles.set(turnId, add("assistant", "…"));
    return bubbles.get(turnId);
  }

  function showReply({ turn, reply, notice, session }) {
    if (notice) add("note", notice);
    const failure = turn && `The turn ${turn.status === "failed" ? `failed: ${turn.error}` : "was stopped."}`;
    if (turn) bubbleOf(turn.id).textContent = reply ?? failure;
    else add("note", reply ?? "This chat has been taken over, so the agent does not answer.");
    sessionLink.hidden = !session;
    if (session) sessionLink.href = `${form.dataset.sessions}${session.id}/change/`;
  }

  function take(frame, sendFrame) {
    if (frame.type === "ready") {
      send = sendFrame;
      state.textContent = "Connected";
      unanswered.forEach((message) => send(message));
    } else if (frame.type === "ack" && frame.turn) {
      bubbleOf(frame.turn.id).dataset.ref ??= frame.ref;
    } else if (frame.type === "delta" && bubbleOf(frame.turn_id).dataset.ref === frame.ref) {
      const bubble = bubbleOf(frame.turn_id);
      bubble.textContent = (frame.offset ? bubble.textContent : "") + frame.text;
    } else if (frame.type === "reply" || frame.type === "error") {
      unanswered.delete(frame.ref);
      if (frame.type === "reply") showReply(frame);
      else add("note", frame.error.detail);
    }
  }

  Throughline.connect(form.dataset.ticket, { events: false }, {
    onFrame: (frame, sendFrame) => Throughline.following(() => take(frame, sendFrame)),
    onClose() {
      send = null;
      state.textContent = "Not connected. Trying again…";
    },
  });

  form.onsubmit = (event) => {
    event.preventDefault();
    const text = form.elements.text.value, ref = crypto.getRandomValues(new Uint32Array(3)).join("-");
    if (!text.trim()) return;
    unanswered.set(ref, { type: "message", ref, message_id: ref, agent: form.dataset.agent, text });
    add("user", text).scrollIntoView({ block: "nearest" });
    send?.(unanswered.get(ref));
    form.reset();
  };
  form.elements.text.onkeydown = (event) => {
    if (event.key === "Enter" && !event.shiftKey && !event.isComposing) form.onsubmit(event);
  };
})();
