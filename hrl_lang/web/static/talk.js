// The ways to speak: the box, and the sentences to click.

import { isAsking, onAskingChange } from "./ask.js";
import { send } from "./connection.js";
import { $, element, isTouch, show } from "./dom.js";
import { seat } from "./memory.js";

const box = $("sentence");
let welcome;
let state;
let lastSentence = "";
let unconfirmed = []; // Sent, and neither taken nor refused yet.
let reported; // What the server was last told of typing.

export function prepare(message) {
  welcome = message;
  reported = undefined;
  box.maxLength = welcome.max_sentence;
  buildMenu();
  $("sentences").replaceChildren(...welcome.sentences.map((text) => element("button", { dir: "auto", onclick: () => say(text) }, text)));
}

// A draft belongs to its game, and must not reach whoever sits down next.
export function leave() {
  [state, reported, lastSentence, unconfirmed, box.value] = [undefined, undefined, "", [], ""];
}

export function render(message) {
  state = message;
  const toAgent = state.solver === "agent" && welcome.follows;
  // An agent with no sentences of its own learned from the scripts, and so knows theirs.
  const ownSentences = toAgent && welcome.sentences.length > 0;
  show("sentences", ownSentences);
  show("menu", (state.solver === "scripted" || (toAgent && !ownSentences)) && welcome.menu.length > 0);
  show("talk", (state.solver === "person" || toAgent) && (seat !== "solver" || state.setter === "person"));
  box.placeholder =
    seat === "solver" ? "Reply to the Setter" : state.setter === "person" ? welcome.example || "Say what to do" : "Type to overrule";
  reportTyping();
}

export const hasDraft = () => box.value !== "";

export function taken({ sentence }) {
  unconfirmed = unconfirmed.slice(unconfirmed.indexOf(sentence) + 1);
  reportTyping();
}

export function refused(sentence) {
  if (!unconfirmed.includes(sentence)) return;
  unconfirmed = unconfirmed.filter((other) => other !== sentence);
  putBack([sentence]);
  box.focus({ preventScroll: true });
}

// Nobody knows whether these arrived.
export function connectionLost() {
  putBack(unconfirmed.splice(0));
}

function putBack(sentences) {
  box.value = [...sentences, box.value].filter(Boolean).join(" ");
  reportTyping();
}

function say(text) {
  if (state.ending || !send("say", { text })) return false;
  unconfirmed.push((lastSentence = text));
  return true;
}

// A machine that plays on by itself waits for a draft, and for an answer to a question.
function reportTyping() {
  const on = hasDraft() || unconfirmed.length > 0 || isAsking();
  if (state && state.solver !== "person" && on !== reported && send("typing", { on })) reported = on;
}

// A command with variants has one button, and the list beside it picks the variant.
function buildMenu() {
  const variants = new Set(welcome.menu.map((entry) => entry.variant).filter(Boolean));
  const options = [...variants].map((variant) => element("option", {}, variant));
  const picker = element("select", { id: "variant", ariaLabel: "Which one" }, ...options);
  const groups = new Map();
  for (const { group, button, variant } of welcome.menu.filter((entry) => entry.sentence === entry.button)) {
    const onclick = () => {
      const entry = welcome.menu.findIndex((one) => one.button === button && one.variant === (variant && picker.value));
      if (state.solver === "scripted") send("choose", { entry });
      else say(welcome.menu[entry].sentence);
    };
    if (!groups.has(group)) groups.set(group, element("div", { role: "group", ariaLabel: group }, variant && picker));
    groups.get(group).append(element("button", { onclick }, button));
  }
  $("menu").replaceChildren(...groups.values());
}

onAskingChange(reportTyping);
box.oninput = reportTyping;
box.onkeydown = (event) => {
  if (event.key === "Escape") $("view").focus();
  if (event.key === "ArrowUp" && !box.value) {
    event.preventDefault();
    putBack([lastSentence]);
  }
};
$("talk").onsubmit = (event) => {
  event.preventDefault();
  if (state.ending) return;
  if (!box.value.trim() && state.solver === "agent") send("turn");
  if (!box.value.trim() || say(box.value)) box.value = "";
  reportTyping();
  // A phone's keyboard would hide what the order does.
  if (seat !== "setter" || isTouch()) $("view").focus({ preventScroll: true });
};
