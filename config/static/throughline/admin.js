// What people wrote reaches a page only as HTML that the server escaped, or through textContent.
const Throughline = {
  // Opens the WebSocket, and opens it again whenever it closes.
  async connect(ticketUrl, query, { onFrame, onClose = () => {} }, wait = 1000) {
    const again = () => {
      onClose();
      setTimeout(() => this.connect(ticketUrl, query, { onFrame, onClose }, Math.min(2 * wait, 30000)), wait);
    };
    try {
      const headers = { "X-CSRFToken": document.querySelector("[name=csrfmiddlewaretoken]").value };
      const { ticket } = await (await fetch(ticketUrl, { method: "POST", headers })).json();
      const origin = location.origin.replace("http", "ws");
      const socket = new WebSocket(`${origin}/ws/v1/events?${new URLSearchParams({ ...query, ticket })}`);
      socket.onopen = () => (wait = 1000);
      socket.onmessage = (event) => onFrame(JSON.parse(event.data), (frame) => socket.send(JSON.stringify(frame)));
      socket.onclose = again;
    } catch {
      again();
    }
  },

  // Makes a change, and stays at the end of the transcript if the reader was there.
  following(change) {
    const before = document.getElementById("transcript");
    const top = before?.scrollTop;
    const wasAtEnd = before && before.scrollHeight - top - before.clientHeight < 40;
    change();
    const after = document.getElementById("transcript");
    if (after) after.scrollTop = wasAtEnd ? after.scrollHeight : top;
  },
};

function keepLive(panel) {
  const withoutTokens = (html) => html.replace(/name="csrfmiddlewaretoken" value="\w+"/g, "");
  let shown = null, draft = "", latest = 0;
  const showDraft = () => {
    const bubble = document.getElementById("draft");
    if (bubble) bubble.textContent = draft || "…";
    return bubble;
  };

  function replace(html) {
    const open = [...panel.querySelectorAll("details[id][open]")].map((one) => one.id);
    const kept = panel.querySelector("[data-keep]"), focused = document.activeElement;
    const fresh = document.createElement("div");
    fresh.innerHTML = html;
    open.forEach((id) => fresh.querySelector(`#${id}`)?.setAttribute("open", ""));
    const place = fresh.querySelector("[data-keep]");
    if (kept && place) place.replaceWith(kept);
    else if (kept?.elements.text.value) fresh.querySelector("#trail").before(kept);
    panel.replaceChildren(...fresh.childNodes);
    if (kept?.contains(focused)) focused.focus({ preventScroll: true });
    showDraft();
  }

  async function refresh() {
    const mine = ++latest;
    const response = await fetch(panel.dataset.live + location.search).catch(() => null);
    const html = response?.ok && !response.redirected ? await response.text() : null;
    if (html === null || mine !== latest || withoutTokens(html) === shown) return;
    // Replacing it would drop a selection, or the word that an input method is composing.
    if (panel.dataset.composing || (!getSelection().isCollapsed && panel.contains(getSelection().anchorNode))) return;
    shown = withoutTokens(html);
    Throughline.following(() => replace(html));
  }

  panel.addEventListener("compositionstart", () => (panel.dataset.composing = "yes"));
  panel.addEventListener("compositionend", () => delete panel.dataset.composing);
  setInterval(() => document.hidden || refresh(), 3000);  // a delivery that was sent makes no event
  if (!panel.dataset.ticket) return;
  const session_id = panel.dataset.session;
  Throughline.connect(panel.dataset.ticket, { session_id }, {
    onFrame(frame, send) {
      if (frame.type === "ready") send({ type: "watch", session_id });
      if (frame.type === "event") {
        draft = "";
        refresh();
      }
      if (frame.type === "delta") {
        draft = (frame.offset ? draft : "") + frame.text;
        Throughline.following(() => showDraft() || frame.offset || refresh());
      }
    },
  });
}

function keepPreview(preview) {
  const form = preview.closest("form");
  let latest = 0;
  async function refresh() {
    const query = new URLSearchParams(new FormData(form)), mine = ++latest;
    query.delete("csrfmiddlewaretoken");
    if (preview.dataset.tenant) query.set("tenant", preview.dataset.tenant);
    const response = await fetch(`${preview.dataset.preview}?${query}`);
    const html = await response.text();
    if (response.ok && !response.redirected && mine === latest) preview.innerHTML = html;
  }
  form.addEventListener("input", refresh);
  refresh();
}

async function copy(button) {
  const source = document.getElementById(button.dataset.copy);
  getSelection().selectAllChildren(source);
  // Browsers keep the clipboard from pages that come over plain HTTP.
  if (navigator.clipboard) await navigator.clipboard.writeText(source.textContent);
  else document.execCommand("copy");
  button.textContent = "Copied";
}

document.addEventListener("DOMContentLoaded", () => {
  document.querySelectorAll("[data-live]").forEach(keepLive);
  document.querySelectorAll("[data-preview]").forEach(keepPreview);
  document.querySelectorAll("[data-copy]").forEach((button) => (button.onclick = () => copy(button)));
  document.querySelectorAll("select[data-reloads]").forEach((select) => {
    const chosen = select.value;
    select.onchange = () => {
      const fields = [...(select.form?.querySelectorAll("textarea, input[type=text], input[type=password]") ?? [])];
      if (fields.some((one) => one.value !== one.defaultValue) && !confirm("This loads another form, without what you typed.")) {
        select.value = chosen;
        return;
      }
      const tenant = select.form?.elements.tenant?.value;
      location.search = new URLSearchParams({ ...(tenant && { tenant }), [select.name]: select.value });
    };
  });
  const transcript = document.getElementById("transcript");
  if (transcript) transcript.scrollTop = transcript.scrollHeight;
});
