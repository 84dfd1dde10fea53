// The WebSocket, which comes back by itself and takes up the same place.

import { browsersPlace, tabsPlace } from "./memory.js";

const FIRST_OWN_CODE = 4000; // From here up, the server has said no, and trying again would not help.
// A cut network closes no socket, but the server's beats stop. After some seconds the page says so, and later it redials.
const QUIET_SECONDS = 3;
const DEAD_SECONDS = 10;
let socket;
let online = false;

export const isOnline = () => online;

export function send(type, fields = {}) {
  const open = socket?.readyState === WebSocket.OPEN;
  if (open) socket.send(JSON.stringify({ type, ...fields }));
  return open;
}

export function connect(handlers, delay = 250) {
  let quiet = 0;
  const setOnline = (now) => handlers.online((online = now));
  const watchdog = setInterval(() => {
    if (++quiet === QUIET_SECONDS) setOnline(false);
    if (quiet === DEAD_SECONDS) closed({});
  }, 1000);

  function closed({ code, reason }) {
    clearInterval(watchdog);
    socket.onopen = socket.onmessage = socket.onclose = null;
    socket.close();
    setOnline(false);
    if (code >= FIRST_OWN_CODE) return handlers.refused(reason);
    setTimeout(() => connect(handlers, Math.min(2 * delay, 4000)), delay);
  }

  socket = new WebSocket(`${location.origin.replace("http", "ws")}${location.pathname}/socket`);
  socket.onopen = () => send("hello", { token: location.hash.slice(1, 200), key: tabsPlace.get(), browser_key: browsersPlace.get() });
  socket.onclose = closed;
  socket.onmessage = ({ data }) => {
    quiet = 0;
    if (!online) setOnline(true);
    if (data instanceof Blob) return handlers.picture(data);
    const message = JSON.parse(data);
    if (["beat", "catch_up"].includes(message.type)) send(message.type);
    if (message.type === "welcome") {
      delay = 250;
      tabsPlace.set(message.key);
      if (message.consent === null) browsersPlace.set(message.key);
    }
    handlers[message.type](message);
  };
}
