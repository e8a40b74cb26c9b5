// Keep the live parts of an admin page fresh, and keep a double click from sending a form twice.

const UPDATING_MS = 2000;
const SETTLED_MS = 15000;

function schedule() {
  setTimeout(refresh, document.querySelector("[data-updating]") ? UPDATING_MS : SETTLED_MS);
}

async function refresh() {
  try {
    if (document.hidden) return;
    const response = await fetch(location.href);
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    for (const part of document.querySelectorAll("[data-live]")) {
      const newer = fresh.getElementById(part.id);
      if (newer && newer.innerHTML !== part.innerHTML) part.replaceWith(newer);
    }
  } catch {
    // The server may be restarting, and the next turn tries again.
  } finally {
    schedule();
  }
}

if (document.querySelector("[data-live]")) schedule();

for (const form of document.querySelectorAll("form[data-once]")) {
  form.addEventListener("submit", () =>
    setTimeout(() => form.querySelector("button").toggleAttribute("disabled", true)),
  );
}
