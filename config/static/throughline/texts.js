// The Texts page: finding a text, and its preview, which the server makes as it would for a chat.
(() => {
  const form = document.getElementById("texts"), find = document.getElementById("find-text");
  const onlyReworded = document.getElementById("only-reworded");
  const groups = [...form.querySelectorAll("details")];
  let openBefore = null, isSaving = false;

  async function showPreview(row, box, keepsProblem) {
    const typed = box.value, body = new URLSearchParams({ key: box.name, text: typed });
    const headers = { "X-CSRFToken": form.elements.csrfmiddlewaretoken.value };
    const { preview, problem } = await fetch(form.dataset.previews, { method: "POST", headers, body })
      .then((response) => response.json())
      .catch(() => ({ preview: "", problem: form.dataset.noPreview }));
    if (box.value !== typed) return;
    row.querySelector("[data-shown]").textContent = preview;
    if (keepsProblem) return;
    row.querySelector(".tl-problem").textContent = problem;
    box.ariaInvalid = Boolean(problem);
  }

  for (const row of form.querySelectorAll(".tl-wording")) {
    const box = row.querySelector("textarea");
    let timer;
    row.classList.toggle("tl-own", box.value !== "");
    if (box.value && "unsaved" in form.dataset) showPreview(row, box, true);
    box.oninput = () => {
      row.classList.toggle("tl-own", box.value !== "");
      clearTimeout(timer);
      timer = setTimeout(() => showPreview(row, box), 200);
    };
    row.onclick = ({ target }) => {
      const asked = target.closest("button")?.dataset;
      if (!asked) return;
      if (asked.insert) box.setRangeText(`{${asked.insert}}`, box.selectionStart, box.selectionEnd, "end");
      else box.value = "start" in asked ? row.querySelector("[data-default]").textContent : "";
      box.focus();
      box.oninput();
    };
  }

  function matches(row, words) {
    const own = row.querySelector("textarea").value;
    const known = [...row.querySelectorAll("label, [data-default]")].map((one) => one.textContent);
    const all = [...known, own].join(" ").toLowerCase();
    return words.every((word) => all.includes(word)) && (own !== "" || !onlyReworded.checked);
  }

  find.oninput = onlyReworded.onchange = () => {
    const words = find.value.toLowerCase().split(/\s+/).filter(Boolean);
    const isFiltered = words.length > 0 || onlyReworded.checked;
    openBefore ??= groups.filter((group) => group.open);
    for (const group of groups) {
      const rows = [...group.querySelectorAll(".tl-wording")];
      rows.forEach((row) => (row.hidden = !matches(row, words)));
      group.hidden = rows.every((row) => row.hidden);
      group.open = isFiltered || openBefore.includes(group);
    }
    if (!isFiltered) openBefore = null;
    document.getElementById("no-text").hidden = groups.some((group) => !group.hidden);
  };

  form.querySelector("[aria-invalid]")?.focus();
  form.onsubmit = () => void (isSaving = true);
  addEventListener("beforeunload", (event) => {
    const isEdited = [...form.querySelectorAll("textarea")].some((box) => box.value !== box.defaultValue);
    if (!isSaving && (isEdited || "unsaved" in form.dataset)) event.preventDefault();
  });
})();
