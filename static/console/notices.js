// The count of waiting visitors, and a desktop notice for each new one. #pulse asks for both.

const title = document.title;
const allow = document.getElementById("allow-notices");
const permission = () => window.Notification?.permission;
/** Null until the first answer: who was waiting when the page opened is no news. */
let known = null;

document.getElementById("pulse")?.addEventListener("htmx:afterRequest", ({ detail: { xhr } }) => {
  if (!xhr.getResponseHeader("Content-Type")?.includes("json")) return;
  const { waiting, calls } = JSON.parse(xhr.responseText);
  Object.assign(document.getElementById("waiting"), { textContent: waiting, hidden: !waiting });
  document.title = waiting ? `(${waiting}) ${title}` : title;

  for (const call of calls) {
    const watching = location.pathname.startsWith(call.url) && !document.hidden;
    if (!known || known.has(call.key) || watching || permission() !== "granted") continue;
    // The tag makes one notice of what several tabs raise.
    new Notification(call.title, { body: call.body, tag: call.key }).onclick = () => open(call.url);
  }
  known = new Set([...(known ?? []), ...calls.map((call) => call.key)]);
});

if (allow) {
  allow.hidden = permission() !== "default";
  allow.addEventListener("click", async () => {
    allow.hidden = (await Notification.requestPermission()) !== "default";
  });
}
