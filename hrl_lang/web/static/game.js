// The game's screen: the view, what has been said, and the Setter's ways to speak.

import { seat, send } from "./connection.js";
import * as controls from "./controls.js";
import { $, element, show, write } from "./dom.js";

const KINDS = { person: "a person", scripted: "the script", agent: "the agent" };
const ENDINGS = {
  over: "The episode is over",
  time: "Out of steps",
  lost: "The script gave up: this level is lost",
  finished: "Episode finished",
  discarded: "Episode discarded",
};
const FATES = {
  saving: "Saving…",
  saved: "Saved.",
  unrecorded: "It was not recorded.",
  empty: "It was not recorded, since no person moved or gave an order that was carried out.",
};

const pen = $("view").getContext("2d");
let welcome;
let state;
let shownSentences = "";
let typing = false;
let newest = null;
let drawing = false;
let lastSentence = "";

export function prepare(message) {
  welcome = message;
  typing = false;
  $("sentence").maxLength = welcome.max_sentence;
  ENDINGS.won = welcome.won[0].toUpperCase() + welcome.won.slice(1);
  controls.describe(welcome);
  buildMenu();
}

// When pictures come faster than they can be drawn, only the newest counts.
export async function draw(picture) {
  newest = picture;
  if (drawing) return;
  drawing = true;
  try {
    while (newest) {
      const decoding = createImageBitmap(newest);
      newest = null;
      const bitmap = await decoding;
      if (pen.canvas.width !== bitmap.width || pen.canvas.height !== bitmap.height) {
        Object.assign(pen.canvas, { width: bitmap.width, height: bitmap.height });
        $("stage").style.setProperty("--aspect", bitmap.width / bitmap.height);
      }
      pen.drawImage(bitmap, 0, 0);
      bitmap.close();
    }
  } finally {
    drawing = false;
  }
}

export function leave() {
  state = undefined;
  controls.update(false, "");
}

export function render(message) {
  const begins = !state || (state.ending && !message.ending);
  state = message;
  const solves = seat !== "setter";
  const commandsMachine = state.solver !== "person";
  const over = Boolean(state.ending);
  controls.update(solves && !over, state.click);

  const who = (role) => (state[role] === "person" && [role, "solo"].includes(seat) ? "you" : KINDS[state[role]]);
  write("pairing", `Setter: ${who("setter")} · Solver: ${who("solver")}${state.goal && ` · Goal: ${state.goal}`}`);
  write("order", state.order);
  write("clock", `${state.moving || over ? "" : "waiting at "}step ${state.step} of ${welcome.time_limit}`);
  write("hand", state.status);
  write("description", state.description);
  show("description", state.description !== "");
  write("hint", over ? "" : hint(commandsMachine));
  write("run", state.running ? "Pause" : "Keep going");
  $("sentence").placeholder =
    seat === "solver" ? "Reply to the Setter" : state.setter === "person" ? welcome.example || "Say what to do" : "Type to overrule";
  renderSentences();

  show("controls", solves);
  show("menu", state.solver === "scripted");
  const listens = state.solver === "person" || (state.solver === "agent" && welcome.follows);
  show("talk", listens && (seat !== "solver" || state.setter === "person"));
  show("pace", commandsMachine);
  show("hand-back", state.overruling);
  show("discard", welcome.consent !== null);
  show("away", state.partner_away && !over);
  show("result", over);
  for (const id of ["finish", "discard", "run", "turn", "hand-back"]) $(id).disabled = over;
  if (over) {
    write("ending", ENDINGS[state.ending]);
    write("fate", FATES[state.fate]);
    write("next", state.ready ? "Waiting…" : "Next episode");
    $("next").disabled = state.ready;
  }
  // Where each key is a step, people mostly play without words, and the keys must work at once.
  const playsFirst = seat === "solver" || (seat === "solo" && welcome.turn_based);
  if (begins) $(playsFirst ? "view" : "sentence").focus({ preventScroll: true });
}

function hint(commandsMachine) {
  const drag = "Drag the view to look around, or click it to capture the mouse (Esc frees it).";
  const mouse = welcome.mouse ? drag : welcome.turn_based ? "Each key is one step." : "";
  if (seat === "solver") return `Follow the orders. The world waits while you do nothing. ${mouse}`;
  if (seat === "solo" && welcome.turn_based) return `${mouse} To say what you will do next, press Enter and type it.`;
  if (seat === "solo") return `Type what you will do, press Enter, then do it. ${mouse}`;
  if (!commandsMachine) return "Tell the Solver what to do, one short order at a time.";
  if (state.solver === "agent" && !welcome.follows) return "This agent is flat: it neither speaks nor takes orders.";
  if (state.overruling) return "You have taken over. Each order runs for one turn, until you hand back.";
  if (state.setter !== "person") return "Give an order at any time to overrule. The world waits while you type.";
  const again = state.solver === "agent" ? "Enter alone" : "The same command again";
  return `Each order runs for one turn. ${again} gives it another.`;
}

function renderSentences() {
  const sentences = JSON.stringify(state.said);
  if (sentences === shownSentences) return;
  shownSentences = sentences;
  const rows = state.said.map(([role, overrules, text]) => {
    const speaker = overrules ? "Overrule" : role === "setter" ? "Setter" : "Solver";
    return element("li", { className: overrules ? "overrules" : role }, element("b", {}, speaker), element("bdi", {}, text));
  });
  $("said").replaceChildren(...rows);
  $("said").scrollTop = $("said").scrollHeight;
}

// A command with variants has one button, and the list beside it picks the variant.
function buildMenu() {
  const variants = new Set(welcome.menu.map((entry) => entry.variant).filter(Boolean));
  const options = [...variants].map((variant) => element("option", {}, variant));
  const picker = element("select", { id: "variant", ariaLabel: "Which one" }, ...options);
  const groups = new Map();
  for (const { group, button, variant } of welcome.menu.filter((entry) => entry.sentence === entry.button)) {
    const isWanted = (entry) => entry.button === button && entry.variant === (variant && picker.value);
    const onclick = () => send("choose", { entry: welcome.menu.findIndex(isWanted) });
    if (!groups.has(group)) groups.set(group, element("div", { role: "group", ariaLabel: group }, variant && picker));
    groups.get(group).append(element("button", { onclick }, button));
  }
  $("menu").replaceChildren(...groups.values());
}

function reportTyping() {
  const now = $("sentence").value !== "";
  if (now !== typing && state?.solver === "agent") send("typing", { on: now });
  typing = now;
}

$("sentence").oninput = reportTyping;
$("sentence").onkeydown = (event) => {
  if (event.key === "Escape") $("view").focus();
  if (event.key === "ArrowUp" && !event.target.value) {
    event.preventDefault();
    event.target.value = lastSentence;
    reportTyping();
  }
};
$("talk").onsubmit = (event) => {
  event.preventDefault();
  const text = $("sentence").value;
  if (state.ending) return;
  if (!text.trim() && state.solver === "agent") send("turn");
  if (text.trim()) lastSentence = text;
  if (!text.trim() || send("say", { text })) $("sentence").value = "";
  reportTyping();
  if (seat !== "setter") $("view").focus();
};
$("run").onclick = () => send("run", { on: !state.running });
