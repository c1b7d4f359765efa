// The conversation's state, kept in step with the server. docs/widget-protocol.md has the frames.
import { createConnection } from "./connection.js";

/**
 * @typedef {{seq: number, role: string, text: string, id: ?string}} Message
 * @typedef {{id: string, text: string, seq?: number, reply: string, deltas: number}} Turn
 *   One that this tab sent. It has a `seq` once the server has stored its message.
 */

function subject(jwt) {
  try {
    return JSON.parse(atob(jwt.split(".")[1].replaceAll("-", "+").replaceAll("_", "/"))).sub;
  } catch {
    return jwt;
  }
}

const blank = () => ({
  /** @type {Message[]} */
  messages: [],
  /** @type {?Turn} */
  turn: null,
  /** Lines typed while they couldn't be sent. */
  waiting: [],
  /** Other frames that wait for the connection. */
  deferred: [],
  /** The latest `sync`. */
  state: {},
  status: "connecting",
  identified: false,
  memory: null,
  error: null,
  /** @type {?Turn} One whose message may have been stored, though the server couldn't say so. */
  unsure: null,
});

/** @param {Widget} widget */
export function createChat(widget, view) {
  const { store, emit } = widget;
  const chat = blank();
  let archive, errorTimer;

  const connection = createConnection(widget, {
    onOpen: hello,
    onFrame(frame) {
      handlers[frame.type]?.(frame);
      advance();
    },
    onDown() {
      chat.status = "offline";
      view.render();
    },
  });

  function hello() {
    const { session, change } = chat.state;
    widget.token = store().token;
    connection.send({
      type: "hello",
      token: widget.token,
      identity: widget.identity,
      session,
      change,
    });
  }

  function ask(frame) {
    chat.error = null;
    if (chat.status === "online") connection.send(frame);
    else chat.deferred.push(frame);
    view.render();
  }

  function start({ id, text, seq, reply = "" }) {
    chat.unsure = null;
    // A reply that began on an earlier socket can only be waited for.
    chat.turn = { id, text, seq, reply, deltas: 0, stoppable: !(seq && chat.state.replying) };
    connection.send({ type: "send", id, text });
    connection.probe();
  }

  /** All that was typed during a reply goes as one message. */
  function advance() {
    if (chat.status === "online" && chat.waiting.length && !chat.turn && !chat.state.replying) {
      const id = crypto.getRandomValues(new Uint32Array(3)).join("-");
      const text = chat.waiting.splice(0).join("\n");
      start(text === chat.unsure?.text ? chat.unsure : { id, text });
    }
    view.render();
  }

  function merge(messages) {
    const bySeq = new Map([...chat.messages, ...messages].map((message) => [message.seq, message]));
    chat.messages = [...bySeq.values()].sort((a, b) => a.seq - b.seq);
  }

  function fail(error) {
    // The transcript shows a failed reply, with its retry.
    if (error.code === "reply_failed") view.announce(widget.t("no_reply"));
    else chat.error = error;
    clearTimeout(errorTimer);
    // Only a limit is known to end. Why a message wasn't sent stays until the visitor acts.
    if (error.retry_after && (error.about !== "send" || error.code === "rate_limited"))
      errorTimer = setTimeout(dismiss, error.retry_after * 1000);
    emit("error", { code: error.code });
    view.render();
  }

  function dismiss() {
    chat.error = null;
    view.render();
  }

  /** Nothing of one person stays for the next. */
  function restart(connect) {
    connection.close();
    Object.assign(chat, blank());
    archive = widget.token = null;
    view.clear();
    if (connect) connection.open();
  }

  function reset(reason) {
    widget.forget(widget.token);
    if (reason === "merged") return connection.drop();
    if (reason === "logout") widget.identity = null;
    restart(widget.open);
    if (reason === "erased") chat.error = { code: reason };
    emit("reset", { reason });
  }

  const handlers = {
    welcome({ token, identified }) {
      if (chat.identified && !identified) restart(true);
      chat.identified = identified;
      widget.token = token;
      store({ token });
    },
    sync(state) {
      const { session, needs_person } = chat.state;
      const known =
        session === undefined || (session && session !== state.session)
          ? Infinity
          : (chat.messages.at(-1)?.seq ?? 0);
      if (state.needs_person && needs_person === false)
        view.announce(widget.t(`person.${state.staff}`));
      if (state.replace) {
        chat.messages = [];
        chat.more = state.more;
      }
      chat.state = state;
      merge(state.messages);
      for (const message of state.messages) {
        if (message.id && message.id === chat.turn?.id) chat.turn.seq = message.seq;
        if (message.role !== "visitor" && message.seq > known && !message.deleted) {
          view.announce(`${message.author || widget.t(message.role)}: ${message.text}`);
          emit("message", { role: message.role, text: message.text });
        }
      }
      const last = chat.messages.at(-1);
      const answered = state.with_person || (last?.role === "agent" && last.seq > chat.turn?.seq);
      if (chat.turn?.seq && (answered || (session && session !== state.session))) chat.turn = null;
      store({
        active: last ? Date.parse(last.created_at) : 0,
        seen: Math.min(store().seen ?? 0, last?.seq ?? 0),
      });
      if (chat.status === "online") return;
      chat.status = "online";
      chat.paging = false;
      chat.deferred.splice(0).forEach(connection.send);
      if (chat.turn) start(chat.turn);
      view.connected();
    },
    accepted({ id, seq, text, notices }) {
      if (id !== chat.turn?.id) return;
      chat.turn.seq = seq;
      if (chat.messages.some((message) => message.id === id)) return;
      merge([{ id, seq, text, notices, role: "visitor" }]);
    },
    delta({ id, text, restart }) {
      const { turn } = chat;
      if (id !== turn?.id || turn.stopped) return;
      turn.reply = (restart || !turn.deltas ? "" : turn.reply) + text;
      turn.stoppable = true;
      turn.deltas++;
    },
    done({ id }) {
      if (id === chat.turn?.id) chat.turn = null;
    },
    earlier({ messages, more }) {
      merge(messages);
      Object.assign(chat, { more, paging: false });
    },
    memory: (memory) => (chat.memory = memory),
    archive: ({ filename }) => (archive = { filename, parts: [] }),
    bytes: ({ data }) => archive?.parts.push(data),
    archive_end() {
      view.save(new File(archive.parts, archive.filename, { type: "application/zip" }));
      archive = null;
    },
    reset: ({ reason }) => reset(reason),
    error(error) {
      const { turn } = chat;
      chat.paging = false;
      if (error.code === "invalid_identity") {
        widget.identity = null;
        widget.forget(widget.token);
        restart(true);
      } else if (error.about === "hello") {
        connection.drop(error.retry_after);
      } else if (turn && error.about === "send") {
        if (error.id && error.id !== turn.id) return;
        chat.turn = null;
        if (error.code === "unavailable" && !turn.seq) chat.unsure = turn;
        // What the server didn't store goes back into the composer.
        if (!turn.seq) view.restore([turn.text, ...chat.waiting.splice(0)].join("\n"));
      }
      fail(error);
    },
  };

  // Tabs that began apart settle on one token, or on the signed-in customer's first conversation.
  addEventListener(
    "storage",
    () => {
      const { token, active } = store();
      if (!widget.identity) {
        if (token && widget.token && token !== widget.token) restart(true);
      } else if (active && chat.state.session === null) hello();
      view.render();
    },
    { signal: widget.signal },
  );

  return Object.assign(chat, {
    ask,
    reset,
    connect: connection.open,
    identify(previous) {
      const other = (previous || chat.identified) && subject(previous) !== subject(widget.identity);
      if (other) restart(true);
      else hello();
    },
    /** @returns {boolean} Whether the text was taken. */
    say(text) {
      if ([...[...chat.waiting, text].join("\n")].length > widget.config.max_characters) {
        fail({ code: "too_long" });
        return false;
      }
      chat.error = null;
      chat.waiting.push(text);
      advance();
      return true;
    },
    /** Staff needn't email what the visitor has seen here. */
    read() {
      const seen = store().seen ?? 0;
      const unseen = chat.messages.filter(({ seq }) => seq > seen);
      if (!unseen.length || chat.status !== "online") return;
      const { seq } = unseen.at(-1);
      store({ seen: seq });
      if (unseen.some(({ role }) => role === "staff")) connection.send({ type: "read", seq });
    },
    stop() {
      const { id, deltas } = chat.turn;
      Object.assign(chat.turn, { stopped: true, stoppable: false });
      ask({ type: "stop", id, deltas });
    },
    retry() {
      if (!chat.turn) start(chat.messages.at(-1));
      dismiss();
    },
    earlier() {
      if (!chat.more || chat.paging || chat.status !== "online") return;
      chat.paging = true;
      ask({ type: "earlier", before: chat.messages[0].seq });
    },
    newConversation() {
      Object.assign(chat, { turn: null, waiting: [] });
      ask({ type: "new_conversation" });
      connection.open();
    },
  });
}
