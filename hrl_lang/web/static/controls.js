// The Solver's keyboard and mouse. Each control is a key, and a button that shows it.

import { isAsking, onAskingChange } from "./ask.js";
import { send } from "./connection.js";
import { $, element, isTouch } from "./dom.js";

// Keys go by their place on the keyboard, as in "KeyW".
const CAPS = { ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓", Enter: "↵", Space: "␣" };
const RADIANS_PER_PIXEL = 0.004;
const MOUSE_MILLISECONDS = 50;
const REPEAT_MILLISECONDS = 140; // Of a held key, where each press is a step.

const view = $("view");
const held = new Set();
const buttons = new Map();
const mouse = { turn: 0, look: 0, wheel: 0, travel: 0, x: 0, y: 0 };
let world = { keys: [], wheel: [] };
let waitKey;
let active = false;
let clickKey = "";
let repeatedAt = 0;

export function describe(welcome) {
  releaseAll();
  world = welcome;
  waitKey = world.turn_based ? undefined : ["KeyC", "Period"].find((code) => !world.keys.some(([used]) => used === code));
  buttons.clear();
  const keys = [...world.keys, ...(waitKey ? [[waitKey, "wait"]] : []), ...(isTouch() ? [] : [["Enter", "type"]])];
  $("controls").replaceChildren(...keys.map(buttonFor));
}

export function update(isActive, click) {
  [active, clickKey] = [isActive, click];
  view.classList.toggle("steered", active && world.mouse === true);
  if (active) return;
  releaseAll();
  if (document.pointerLockElement) document.exitPointerLock();
}

// The server lets keys lapse when it hears nothing, so one that is really still down says so at each beat.
export function confirmKeys() {
  if (held.size && !world.turn_based) sendKeys();
}

function sendKeys() {
  send("keys", { held: [...held].filter((key) => key !== waitKey) });
}

function press(code, down) {
  if (down ? !active || held.has(code) : !held.has(code)) return;
  if (code === "Enter") {
    document.exitPointerLock();
    return $("sentence").focus();
  }
  if (down) held.add(code);
  else held.delete(code);
  buttons.get(code).classList.toggle("down", down);
  if (code === waitKey) return down && send("turn");
  sendKeys();
}

function tap(code) {
  press(code, true);
  press(code, false);
}

function releaseAll() {
  for (const code of held) press(code, false);
}

function buttonFor([code, label]) {
  const cap = CAPS[code] ?? code.replace(/^(Key|Digit)/, "");
  const button = element("button", { tabIndex: -1 }, element("kbd", {}, cap), label);
  button.onpointerdown = (event) => {
    event.preventDefault();
    button.setPointerCapture(event.pointerId);
    view.focus({ preventScroll: true });
    press(code, true);
  };
  button.onlostpointercapture = () => press(code, false);
  button.oncontextmenu = (event) => event.preventDefault(); // A long touch only holds the key.
  buttons.set(code, button);
  return button;
}

addEventListener("keydown", (event) => {
  const forPage = isAsking() || event.target.matches("input") || (event.code === "Enter" && event.target.matches("button"));
  if (!active || forPage || !buttons.has(event.code) || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  if (event.repeat && (!world.turn_based || event.timeStamp - repeatedAt < REPEAT_MILLISECONDS)) return;
  repeatedAt = event.timeStamp;
  if (event.repeat) press(event.code, false);
  press(event.code, true);
});
addEventListener("keyup", (event) => press(event.code, false));
addEventListener("blur", releaseAll);
onAskingChange(() => isAsking() && releaseAll());

// Dragging looks around. A plain click captures the mouse, and then a click stands for a key.
view.onpointerdown = (event) => {
  Object.assign(mouse, { travel: 0, x: event.clientX, y: event.clientY });
  if (document.pointerLockElement && clickKey) tap(clickKey);
};
view.onpointermove = (event) => {
  // A captured mouse has no place, and not every browser gives a finger's movement.
  const [right, down] = document.pointerLockElement ? [event.movementX, event.movementY] : [event.clientX - mouse.x, event.clientY - mouse.y];
  Object.assign(mouse, { x: event.clientX, y: event.clientY });
  if (!active || !world.mouse || !(document.pointerLockElement || event.buttons)) return;
  mouse.turn -= right * RADIANS_PER_PIXEL;
  mouse.look -= down * RADIANS_PER_PIXEL;
  mouse.travel += Math.abs(right) + Math.abs(down);
};
// Otherwise Chrome takes a flick for a scroll that is still rolling, and spends the next tap on stopping it.
view.ontouchmove = (event) => event.preventDefault();
view.onclick = () => {
  // A browser may refuse, and dragging still works.
  if (active && world.mouse && !isTouch() && mouse.travel < 4 && !document.pointerLockElement) view.requestPointerLock?.()?.catch(() => {});
};
view.onwheel = (event) => {
  if (!active || !world.wheel.length) return;
  event.preventDefault();
  mouse.wheel = event.deltaY;
};

// A mouse reports far more often than the server allows.
setInterval(() => {
  const bounded = (angle) => Math.max(-Math.PI, Math.min(Math.PI, angle));
  if (mouse.turn || mouse.look) send("aim", { turn: bounded(mouse.turn), look: bounded(mouse.look) });
  if (mouse.wheel) tap(world.wheel[mouse.wheel < 0 ? 0 : 1]);
  Object.assign(mouse, { turn: 0, look: 0, wheel: 0 });
}, MOUSE_MILLISECONDS);
