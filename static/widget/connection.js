/**
 * A websocket that comes back: it reconnects with back-off, and pings to notice a dead line.
 * @param {Widget} widget
 */
export function createConnection({ socketUrl, signal }, { onOpen, onFrame, onDown }) {
  let socket, retry, deadline, wanted;
  let failures = 0;
  let notBefore = 0;

  function send(frame) {
    if (socket?.readyState === WebSocket.OPEN) socket.send(JSON.stringify(frame));
  }

  function close() {
    clearTimeout(retry);
    clearTimeout(deadline);
    if (socket) socket.onmessage = socket.onclose = null;
    socket?.close();
    socket = deadline = wanted = null;
  }

  /** Gives up on this socket, and opens another after a while. */
  function drop(seconds = 0) {
    if (!wanted) return;
    close();
    wanted = true;
    notBefore = Date.now() + seconds * 1000;
    const backOff = Math.min(500 * 2 ** failures++, 20000) * (0.5 + Math.random());
    retry = setTimeout(open, seconds * 1000 || backOff);
    onDown();
  }

  function probe() {
    send({ type: "ping" });
    if (socket) deadline ??= setTimeout(drop, 10000);
  }

  function open() {
    if (socket || signal.aborted) return;
    close();
    wanted = true;
    socket = new WebSocket(socketUrl);
    socket.onopen = onOpen;
    socket.onclose = () => drop();
    socket.onmessage = ({ data }) => {
      clearTimeout(deadline);
      deadline = null;
      const frame = data instanceof Blob ? { type: "bytes", data } : JSON.parse(data);
      if (frame.type === "sync") failures = 0;
      onFrame(frame);
    };
    probe();
  }

  function wake() {
    if (socket) probe();
    else if (wanted && Date.now() > notBefore) open();
  }

  const heartbeat = setInterval(probe, 20000);
  addEventListener("online", wake, { signal });
  addEventListener("offline", () => drop(), { signal });
  document.addEventListener("visibilitychange", wake, { signal });
  signal.addEventListener("abort", () => {
    clearInterval(heartbeat);
    close();
  });
  return { open, close, drop, send, probe };
}
