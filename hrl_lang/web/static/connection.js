// The WebSocket, which comes back by itself and takes up the same place.

export const seat = location.pathname.slice(1);
const FIRST_OWN_CODE = 4000; // From here up, the server has said no, and trying again would not help.
const storageKey = `place:${seat}`;
let socket;

export function send(type, fields = {}) {
  const open = socket?.readyState === WebSocket.OPEN;
  if (open) socket.send(JSON.stringify({ type, ...fields }));
  return open;
}

export function connect(handlers, delay = 250) {
  socket = new WebSocket(`${location.origin.replace("http", "ws")}/${seat}/socket`);
  socket.onopen = () => send("hello", { token: location.hash.slice(1, 200), key: sessionStorage[storageKey] ?? "" });
  socket.onmessage = ({ data }) => {
    if (data instanceof Blob) return handlers.picture(data);
    const message = JSON.parse(data);
    if (message.type === "welcome") [sessionStorage[storageKey], delay] = [message.key, 250];
    handlers[message.type](message);
  };
  socket.onclose = ({ code, reason }) => {
    if (code >= FIRST_OWN_CODE) return handlers.refused(reason);
    handlers.offline();
    setTimeout(() => connect(handlers, Math.min(2 * delay, 4000)), delay);
  };
}
