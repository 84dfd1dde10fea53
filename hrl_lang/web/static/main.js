// Shows the screen that the server names, and runs the ones before the game.

import { connect, seat, send } from "./connection.js";
import { $, element, show, write } from "./dom.js";
import * as game from "./game.js";

const SCREENS = ["closed", "consent", "lobby", "waiting", "game"];
const SEATS = {
  setter: ["Setter", "You watch, and say what to do"],
  solver: ["Solver", "You move, and follow orders"],
  solo: ["Setter and Solver", "You say what you will do, then do it"],
};
const NOTICE_MILLISECONDS = 5000;
const choices = $("lobby").elements;
let noticeTimer;
let world;

function open(screen) {
  for (const id of SCREENS) show(id, id === screen);
  if (screen !== "game") game.leave();
}

function refused(reason) {
  show("offline", false);
  show("recording", false);
  write("closed-reason", reason);
  open("closed");
}

function welcome(message) {
  const recording = message.consent !== null;
  show("offline", false);
  show("recording", true);
  write("recording", recording ? "Episodes are recorded" : "Nothing is recorded");
  $("recording").classList.toggle("on", recording);
  write("consent-text", message.consent ?? "");
  $("pseudonym").value ||= message.suggestion ?? "";
  const advice = "Not your real name. If you have played before, type the one that you had.";
  write("pseudonym-hint", message.suggestion ? advice : "Type the one that you were given.");
  world = message;
  write("rules", world.rules);
  if (!choices.goal) $("pick-goal").append(...world.goals.map(goalChoice));
  updateLobby();
  game.prepare(message);
}

function goalChoice({ name, title, summary }, index) {
  const radio = element("input", { type: "radio", name: "goal", value: name, checked: index === 0 });
  return element("label", {}, radio, element("b", {}, title), element("small", {}, summary));
}

function notice({ text }) {
  write("notice", text);
  show("notice", true);
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => show("notice", false), NOTICE_MILLISECONDS);
}

// Offers the players that this server has, and that can play together from this seat.
function updateLobby() {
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

$("consent").onsubmit = (event) => {
  event.preventDefault();
  send("consent", { name: $("pseudonym").value });
};
$("lobby").onchange = updateLobby;
$("lobby").onsubmit = (event) => {
  event.preventDefault();
  send("join", { goal: "", ...Object.fromEntries(new FormData($("lobby"))) });
};
for (const button of document.querySelectorAll("[data-send]")) button.onclick = () => send(button.dataset.send);
// A new link differs from the old one only in its fragment, which by itself loads nothing.
addEventListener("hashchange", () => location.reload());

if (seat in SEATS) {
  const [title, summary] = SEATS[seat];
  document.title = `${title} · hrl-lang`;
  write("seat", title);
  write("lobby-title", summary);
  write("person-setter", seat === "setter" ? "You" : "A person");
  connect({
    welcome,
    notice,
    refused,
    picture: game.draw,
    name: ({ name }) => write("name", name),
    offline: () => show("offline", true),
    state(message) {
      open(message.screen);
      if (message.screen === "game") game.render(message);
    },
  });
} else {
  refused("Open one of the links that the server printed when it started.");
}
