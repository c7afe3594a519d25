document.addEventListener("DOMContentLoaded", () => {
  // These forms change the session's cookie, which the browser would drop if a second click cut the first short.
  for (const form of document.forms) {
    let sentAt = 0;
    form.addEventListener("submit", (event) => {
      if (Date.now() - sentAt < 5000) event.preventDefault();
      else sentAt = Date.now();
    });
  }

  // A link's token follows its "#", which the server never sees.
  const pasted = document.getElementById("pasted");
  function takeToken() {
    if (!pasted || location.hash.length < 2) return;
    const field = pasted.querySelector("input");
    field.value = location.hash.slice(1);
    pasted.hidden = true;
    history.replaceState(null, "", location.pathname);
    if ("sendsItself" in field.form.dataset) field.form.submit();
  }
  takeToken();
  addEventListener("hashchange", takeToken);

  // So that a password manager saves the whole name.
  document.querySelector("[data-ending]")?.addEventListener("change", ({ target }) => {
    if (target.value.trim() && !target.value.includes("@")) target.value = target.value.trim() + target.dataset.ending;
  });
});
