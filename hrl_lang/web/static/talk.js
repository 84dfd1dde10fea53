// The ways to speak: the box, and the sentences to click.

import { isAsking, onAskingChange } from "./ask.js";
import { send } from "./connection.js";
import { $, element, isTouch, show } from "./dom.js";
import { seat } from "./memory.js";

const box = $("sentence");
let welcome;
let state;
let lastSentence = "";
let unconfirmed = []; // Sent, and neither taken nor refused yet. Each has its text and a number.
let doubtful = []; // Those that were put back in the box when the connection was lost, and may still arrive.
let reported; // What the server was last told of typing.

export function prepare(message) {
  welcome = message;
  reported = undefined;
  box.maxLength = welcome.max_sentence;
  buildMenu();
  $("sentences").replaceChildren(...welcome.sentences.map((text) => element("button", { dir: "auto", onclick: () => choose(() => say(text)) }, text)));
}

// A draft belongs to its game, and must not reach whoever sits down next.
export function leave() {
  [state, reported, lastSentence, unconfirmed, doubtful, box.value] = [undefined, undefined, "", [], [], ""];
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
  if (seat === "solo") box.placeholder = `Optional: ${box.placeholder}`;
  [...$("sentences").children].forEach((button, step) => {
    button.classList.toggle("done", state.reached[step] === true);
    button.ariaCurrent = button.textContent === state.order && !state.outcome && !state.ending ? "step" : null;
  });
  $("sentences").classList.toggle("plan", state.reached.length > 0);
  reportTyping();
}

// Keys move the body wherever they can, and on a phone the box would bring up the keyboard.
export function focusPlay() {
  const types = seat === "setter" && !isTouch() && !$("talk").hidden && !(state.solver === "agent" && welcome.can_take_over);
  $(types ? "sentence" : "view").focus({ preventScroll: true });
}

// A button that kept the focus would take the next Enter.
function choose(action) {
  action();
  focusPlay();
}

export const hasDraft = () => box.value !== "";

export function taken({ numbers }) {
  const waits = ({ number }) => !numbers.includes(number);
  for (const { text } of doubtful.filter((one) => !waits(one))) box.value = box.value.replace(text, "").trim();
  [unconfirmed, doubtful] = [unconfirmed.filter(waits), doubtful.filter(waits)];
  reportTyping();
}

export function refused(number) {
  const sent = unconfirmed.find((one) => one.number === number);
  if (!sent) return;
  unconfirmed = unconfirmed.filter((other) => other !== sent);
  putBack([sent.text]);
  box.focus({ preventScroll: true });
}

export function connectionLost() {
  doubtful.push(...unconfirmed);
  putBack(unconfirmed.splice(0).map(({ text }) => text));
}

function putBack(sentences) {
  box.value = [...sentences, box.value].filter(Boolean).join(" ");
  reportTyping();
}

function say(text) {
  const sentence = doubtful.find((one) => one.text === text) ?? { text, number: crypto.getRandomValues(new Uint32Array(1))[0] };
  if (state.ending || !send("say", sentence)) return false;
  [lastSentence, doubtful] = [text, []];
  unconfirmed.push(sentence);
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
      choose(() => (state.solver === "scripted" ? send("choose", { entry }) : say(welcome.menu[entry].sentence)));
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
  focusPlay();
};
