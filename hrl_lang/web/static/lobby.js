// The choice of partner, and the wait for one.

import { send } from "./connection.js";
import { $, element, show, write } from "./dom.js";
import * as memory from "./memory.js";

const { seat } = memory;
const choices = $("lobby").elements;
let world;

export function prepare(welcome) {
  world = welcome;
  write("rules", world.rules);
  if (!choices.goal) $("pick-goal").append(...world.goals.map(goalChoice));
  for (const radio of $("lobby").querySelectorAll("[value=agent]")) radio.defaultChecked = world.prefers_agent;
  choices.room.value ||= memory.room.get();
  update();
}

export function reset() {
  $("lobby").reset();
  write("room", "");
  update();
}

export function wait({ room }) {
  memory.room.set((choices.room.value = room));
  write("room", room);
  show("in-room", room !== "");
  show("in-no-room", room === "");
}

function goalChoice({ name, title, summary }, index) {
  const radio = element("input", { type: "radio", name: "goal", value: name, defaultChecked: index === 0 });
  return element("label", {}, radio, element("b", {}, title), element("small", {}, summary));
}

// Offers the players that this server has, and that can play together from this seat.
function update() {
  const fitsSeat = ([setter, solver]) => (seat === "setter" ? setter === "person" || solver !== "person" : solver === "person");
  const pairings = world.pairings.filter(fitsSeat);
  offer(choices.setter, pairings.map(([setter]) => setter));
  offer(choices.solver, pairings.filter(([setter]) => setter === choices.setter.value).map(([, solver]) => solver));
  const watches = seat === "setter" && choices.setter.value !== "person";
  show("pick-setter", seat !== "solo");
  show("pick-solver", seat === "setter");
  show("pick-goal", seat !== "solver" && !watches && world.goals.length > 0);
  show("pick-room", seat !== "solo" && choices.setter.value === "person" && choices.solver.value === "person");
  show("overrule-hint", watches && world.follows);
}

function offer(radios, kinds) {
  for (const radio of radios) {
    radio.disabled = !kinds.includes(radio.value);
    radio.parentElement.hidden = !world.pairings.flat().includes(radio.value);
  }
  if (!kinds.includes(radios.value)) radios.value = kinds[0];
}

$("lobby").onchange = update;
$("lobby").onsubmit = (event) => {
  event.preventDefault();
  memory.room.set(choices.room.value);
  send("join", { goal: "", ...Object.fromEntries(new FormData($("lobby"))) });
};
