// The Solver's keyboard and mouse. Each control is a key, and a button that shows it.

import { send } from "./connection.js";
import { $, element } from "./dom.js";

// Keys go by their place on the keyboard: [code, cap, label, dimension, notch].
const CONTROLS = [
  ["KeyW", "W", "forward", "forward", 1], ["KeyS", "S", "back", "forward", -1],
  ["KeyA", "A", "step left", "strafe", 1], ["KeyD", "D", "step right", "strafe", -1],
  ["ArrowLeft", "←", "turn left", "turn", 2], ["ArrowRight", "→", "turn right", "turn", -2],
  ["KeyZ", "Z", "nudge left", "turn", 1], ["KeyX", "X", "nudge right", "turn", -1],
  ["ArrowUp", "↑", "look up", "look", 1], ["ArrowDown", "↓", "look down", "look", -1],
  ["KeyE", "E", "grab", "grab", 1], ["KeyQ", "Q", "let go", "grab", -1],
  ["KeyR", "R", "raise", "lift", 1], ["KeyF", "F", "lower", "lift", -1],
  ["KeyT", "T", "reach out", "reach", 1], ["KeyG", "G", "pull in", "reach", -1],
  ["KeyU", "U", "roll +", "roll", 1], ["KeyJ", "J", "roll −", "roll", -1],
  ["KeyI", "I", "pitch +", "pitch", 1], ["KeyK", "K", "pitch −", "pitch", -1],
  ["KeyO", "O", "yaw +", "yaw", 1], ["KeyL", "L", "yaw −", "yaw", -1],
  ["KeyC", "C", "wait"], ["Enter", "↵", "type"],
];
const RADIANS_PER_PIXEL = 0.004;
const MOUSE_MILLISECONDS = 50;

const view = $("view");
const held = new Set();
const buttons = new Map();
const mouse = { turn: 0, look: 0, wheel: 0, travel: 0 };
let dimensions = [];
let active = false;
let holding = false;

export function describe(names) {
  dimensions = names;
}

export function update(isActive, isHolding) {
  [active, holding] = [isActive, isHolding];
  view.classList.toggle("steered", active);
  if (active) return;
  releaseAll();
  if (document.pointerLockElement) document.exitPointerLock();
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
  if (code === "KeyC") return down && send("turn");
  const notches = dimensions.map(() => 0);
  for (const key of held) {
    const [, , , dimension, notch] = CONTROLS.find(([candidate]) => candidate === key);
    if (dimension) notches[dimensions.indexOf(dimension)] = notch;
  }
  send("keys", { notches });
}

function tap(code) {
  press(code, true);
  press(code, false);
}

function releaseAll() {
  for (const code of held) press(code, false);
}

for (const [code, cap, label] of CONTROLS) {
  const button = element("button", { tabIndex: -1 }, element("kbd", {}, cap), label);
  button.onpointerdown = (event) => {
    event.preventDefault();
    button.setPointerCapture(event.pointerId);
    view.focus({ preventScroll: true });
    press(code, true);
  };
  button.onlostpointercapture = () => press(code, false);
  buttons.set(code, button);
  $("controls").append(button);
}

addEventListener("keydown", (event) => {
  const forPage = event.target.matches("input") || (event.code === "Enter" && event.target.matches("button"));
  if (!active || forPage || !buttons.has(event.code) || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  if (!event.repeat) press(event.code, true);
});
addEventListener("keyup", (event) => press(event.code, false));
addEventListener("blur", releaseAll);

// Dragging looks around. A plain click captures the mouse, and then a click grabs or lets go.
view.onpointerdown = () => {
  mouse.travel = 0;
  if (document.pointerLockElement) tap(holding ? "KeyQ" : "KeyE");
};
view.onpointermove = (event) => {
  if (!active || !(document.pointerLockElement || event.buttons)) return;
  mouse.turn -= event.movementX * RADIANS_PER_PIXEL;
  mouse.look -= event.movementY * RADIANS_PER_PIXEL;
  mouse.travel += Math.abs(event.movementX) + Math.abs(event.movementY);
};
view.onclick = () => {
  // A browser may refuse, and dragging still works.
  if (active && mouse.travel < 4 && !document.pointerLockElement) view.requestPointerLock?.()?.catch(() => {});
};
view.onwheel = (event) => {
  if (!active) return;
  event.preventDefault();
  mouse.wheel = event.deltaY;
};

// A mouse reports far more often than the server allows.
setInterval(() => {
  const bounded = (angle) => Math.max(-Math.PI, Math.min(Math.PI, angle));
  if (mouse.turn || mouse.look) send("aim", { turn: bounded(mouse.turn), look: bounded(mouse.look) });
  if (mouse.wheel) tap(mouse.wheel < 0 ? "KeyT" : "KeyG");
  Object.assign(mouse, { turn: 0, look: 0, wheel: 0 });
}, MOUSE_MILLISECONDS);
