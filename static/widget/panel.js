// The panel: its header, the composer, and whichever page is showing.
import { createChat } from "./chat.js";
import { button, fill, h, iconButton, write } from "./dom.js";
import { link, markdown } from "./markdown.js";
import { createMemory } from "./memory.js";
import { createTranscript } from "./transcript.js";

/** @param {Widget} widget */
export function createPanel(widget, root) {
  const { t, config, store, signal } = widget;
  const phone = matchMedia("(max-width: 480px), (max-height: 480px)");
  const dialog = h("dialog", { "aria-labelledby": "title", tabindex: "-1" });
  const input = h("textarea", { rows: 1, dir: "auto", enterkeyhint: "send", oninput: render });
  const announcer = h("div.hidden.announcer", { role: "status" });
  let transcript, memory, paint, frame;

  const chat = (widget.chat = createChat(widget, {
    render,
    connected: () => memory?.refresh(),
    clear() {
      input.value = announcer.textContent = "";
      rebuild();
    },
    restore(text) {
      input.value = `${text}\n${input.value}`.trim();
    },
    // A reply is read out once, whole; its stream is not.
    announce(text) {
      const parts = h("div", null, markdown(text)).querySelectorAll("p, pre, th, td");
      fill(
        announcer,
        [...parts].map((part) => h("p", null, part.textContent)),
      );
    },
    save(file) {
      const href = URL.createObjectURL(file);
      h("a", { href, download: file.name }).click();
      setTimeout(URL.revokeObjectURL, 60000, href);
    },
  }));

  function render() {
    const { messages } = chat;
    if (widget.open && !document.hidden) chat.read();
    const read = Math.max(
      store().seen ?? 0,
      messages.findLast(({ role }) => role === "visitor")?.seq ?? 0,
    );
    widget.setUnread(messages.filter((message) => message.seq > read).length);
    if (dialog.open) frame ??= requestAnimationFrame(() => paint());
  }

  function focus() {
    if (dialog.open) (memory?.element ?? (phone.matches ? dialog : input)).focus();
  }

  function explain({ code, about, retry_after: seconds = 1 }) {
    if (code === "too_long") return t(code, config.max_characters.toLocaleString(widget.language));
    const wait =
      seconds > 90 ? [Math.ceil(seconds / 60), "minute"] : [Math.ceil(seconds), "second"];
    const when = new Intl.RelativeTimeFormat(widget.language).format(...wait);
    return t(`${about}.${code}`) ?? t(code, when) ?? t("internal");
  }

  function submit() {
    const text = input.value.trim();
    if (text && chat.say(text)) input.value = "";
    transcript.pin();
    input.focus();
  }

  function turnTo(page) {
    memory = page;
    chat.memory = null;
    memory?.refresh();
    paint();
    transcript.pin();
    focus();
  }

  function personForm(close) {
    const email = h("input", {
      type: "email",
      pattern: ".+@.+[.].+",
      autocomplete: "email",
      maxlength: 254,
    });
    const onsubmit = (event) => {
      event.preventDefault();
      chat.ask({ type: "request_human", email: email.value });
      close();
    };
    return h(
      "form.card.stack",
      { onsubmit },
      h("label", null, h("b", null, t("person")), h("span.note", null, t("email")), email),
      h(
        "div.actions",
        null,
        button("primary", t("person_yes")),
        button("plain", t("cancel"), close),
      ),
    );
  }

  function rebuild() {
    const title = h("h2", { id: "title", dir: "auto" });
    const status = h("p.note.status", { role: "status" });
    const heading = h("div.heading", null, title, status);
    const alert = h("p.alert", { role: "alert" });
    const header = h("div.header");
    const slot = h("div");
    const composer = h("div.composer");
    const back = iconButton("back", "back", t("back"), () => turnTo(null));
    const close = iconButton("close", "close", t("close"), widget.close);
    const recall = iconButton("recall", "memory", t("memory"), () =>
      turnTo(createMemory(widget, chat)),
    );
    const send = iconButton("primary.send", "send", t("send"), submit);
    const fresh = iconButton("fresh", "fresh", t("new"), () => {
      chat.newConversation();
      focus();
    });
    const stop = iconButton("stop", "stop", t("stop"), () => {
      if (chat.turn) chat.stop();
      focus();
    });
    const person = button("link", t("person"), () => {
      const form = personForm(() => {
        fill(slot);
        focus();
      });
      fill(slot, form);
      form[0].focus();
    });
    const footer = h("div.footer", null, slot, composer);
    const links = h("p.links");
    const privacy = link(config.privacy_url, t("privacy"));
    const focused = dialog.matches(":focus-within");
    input.placeholder = t("placeholder");
    input.setAttribute("aria-label", t("message"));
    transcript = createTranscript(widget, chat, focus);
    memory = null;

    paint = () => {
      frame = null;
      dialog.dataset.status = chat.status;
      write(title, memory ? t("memory") : config.title || t("chat"));
      write(
        status,
        t(chat.status === "online" && chat.state.with_person ? "with_person" : chat.status),
      );
      write(alert, chat.error ? explain(chat.error) : "");
      alert.classList.toggle("calm", chat.error?.code === "erased");
      send.disabled = !input.value.trim();
      fill(
        header,
        memory && back,
        heading,
        !memory && [fresh, config.controls.length && recall],
        close,
      );
      fill(composer, input, chat.status === "online" && chat.turn?.stoppable && stop, send);
      fill(links, !memory && !chat.state.with_person && person, privacy);
      fill(
        dialog,
        header,
        (memory ?? transcript).element,
        alert,
        !memory && footer,
        links,
        announcer,
      );
      input.style.height = "auto";
      input.style.height = `${input.scrollHeight}px`;
      (memory ?? transcript).render();
    };
    paint();
    render();
    if (focused) focus();
  }

  // A phone's keyboard shrinks the visual viewport and leaves the layout as it is.
  function fit() {
    dialog.style.setProperty("--height", `${visualViewport.height}px`);
    dialog.style.setProperty("--top", `${visualViewport.offsetTop}px`);
  }

  function show() {
    const typing = input.matches(":focus");
    dialog.close();
    if (!widget.open || signal.aborted) return;
    if (phone.matches) dialog.showModal();
    else dialog.show();
    chat.connect();
    fit();
    paint();
    transcript.pin();
    render();
    if (typing) input.focus();
    else focus();
  }

  // Safari ends the composition before its Enter arrives, but marks it 229.
  const composing = (event) => event.isComposing || event.keyCode === 229;
  input.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || composing(event)) return;
    event.preventDefault();
    submit();
  };
  // The page's keyboard shortcuts can't tell that this is typing.
  dialog.onkeydown =
    dialog.onkeyup =
    dialog.onkeypress =
      (event) => {
        event.stopPropagation();
        if (event.type === "keydown" && event.key === "Escape" && !composing(event)) widget.close();
      };
  dialog.oncancel = widget.close;
  phone.addEventListener("change", show, { signal });
  document.addEventListener("visibilitychange", render, { signal });
  for (const name of ["resize", "scroll"]) visualViewport.addEventListener(name, fit, { signal });

  root.append(dialog);
  rebuild();
  chat.connect();
  return { show, rebuild };
}
