// The game's screen: the view, what has been said, and how the episode stands.

import { ask, episodeEnded, isAsking } from "./ask.js";
import { isOnline, send } from "./connection.js";
import * as controls from "./controls.js";
import { $, element, isTouch, show, write } from "./dom.js";
import { seat } from "./memory.js";
import * as talk from "./talk.js";

const KINDS = { person: "a person", scripted: "the script", agent: "the agent" };
const SPEAKERS = { scripted: "Script", agent: "Agent" };
const CHANGES = { take_over: "took over the keys", hand_back: "handed back" };
const ENDINGS = {
  over: "The episode is over",
  time: "Out of steps",
  lost: "This level is lost",
  finished: "Episode finished",
  discarded: "Episode discarded",
};
const FATES = {
  saving: "Saving…",
  delayed: "Not saved yet. The server keeps it, and tries again.",
  saved: "Saved.",
  withdrawn: "It was not recorded, since one of its players has withdrawn.",
  unrecorded: "It was not recorded.",
  empty: "It was not recorded, since no person moved or gave an order that was carried out.",
};

const pen = $("view").getContext("2d");
let welcome;
let state;
let shownSentences = "";
let newest = null;
let drawing = false;

export function prepare(message) {
  welcome = message;
  ENDINGS.won = welcome.won[0].toUpperCase() + welcome.won.slice(1);
  write("briefing", welcome.rules);
  controls.describe(welcome);
  talk.prepare(welcome);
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

export const isUnfinished = () => Boolean(state && !state.ending);

const hasKeys = () => seat !== "setter" || (state.solver === "agent" && welcome.can_take_over);

export function leave() {
  [state, shownSentences] = [undefined, ""];
  episodeEnded();
  $("said").replaceChildren();
  controls.update(false, "");
  talk.leave();
}

export function noteConnection() {
  if (!isOnline()) talk.connectionLost();
  if (state) controls.update(isOnline() && hasKeys() && !state.ending && !state.partner_away, state.click);
}

export function render(message) {
  const begins = !state || (state.ending && !message.ending);
  if (message.ending) episodeEnded();
  state = message;
  const over = Boolean(state.ending);
  noteConnection();
  talk.render(state);

  const who = (role) => (state[role] === "person" && [role, "solo"].includes(seat) ? "you" : KINDS[state[role]]);
  const setter = state.overruling ? `you, overruling ${KINDS[state.setter]}` : who("setter");
  write("pairing", `Setter: ${setter} · Solver: ${who("solver")}${state.goal && ` · Goal: ${state.goal}`}`);
  write("order", state.order);
  write("clock", `${state.moving || over ? "" : "waiting at "}step ${state.step} of ${welcome.time_limit}`);
  write("hand", state.status);
  write("words", state.words);
  write("understood", over ? "" : understood());
  write("lost", state.lost && !over ? `This level is lost. ${state.lost} Press Finish to end it.` : "");
  write("description", state.description);
  show("description", state.description !== "");
  write("hint", hint());
  write("run", state.running ? "Pause" : "Keep going");

  show("controls", hasKeys());
  show("pace", state.solver !== "person");
  show("hand-back", state.overruling);
  show("discard", welcome.consent !== null);
  show("away", state.partner_away && !over);
  show("result", over);
  for (const id of ["finish", "discard", "run", "turn", "hand-back"]) $(id).disabled = over;
  if (over) renderResult();
  renderSentences();
  if (begins) talk.focusPlay();
}

function renderResult() {
  const held = state.held ? "The next episode waits until the server can record again." : "";
  write("ending", ENDINGS[state.ending]);
  write("cause", state.lost);
  const [successes, episodes] = state.tally;
  const counts = state.ending !== "discarded" && state.step > 0 && state.goal === (welcome.goals[0]?.name ?? "");
  write("tally", counts ? `It ${state.succeeded ? "succeeded" : "did not succeed"}. Successes so far: ${successes} of ${episodes}.` : "");
  write("fate", FATES[state.fate]);
  write("delay", state.partner_away ? "Your partner has gone. Their place is kept for two minutes." : held);
  write("next", state.ready ? "Waiting…" : "Next episode");
  $("next").disabled = state.ready;
}

function understood() {
  if (state.outcome === "given_up") return `It cannot reach “${state.order}” any more, and has stopped.`;
  if (state.outcome === "done") return `Done: “${state.order}”.`;
  return state.understood.length ? `Understood: ${state.understood.join(", then ")}.` : "";
}

function hint() {
  const touch = isTouch();
  const drag = touch ? "Drag the view to look around." : "Drag the view to look around, or click it to capture the mouse (Esc frees it).";
  const moves = welcome.mouse ? drag : welcome.turn_based ? `Each ${touch ? "tap" : "key"} is one step.` : "";
  if (seat === "solver") return `Follow the orders. The world waits while you do nothing. ${moves}`;
  if (seat === "solo") return `${moves} If you like, ${touch ? "" : "press Enter and "}type what you will do next.`;
  if (state.solver === "person") return "Tell the Solver what to do, one short order at a time.";
  const types = state.solver === "agent";
  if (types && !welcome.follows) return "This agent is flat: it neither speaks nor takes orders.";
  if (state.running && talk.hasDraft()) return "The world waits while there is text in the box. Say it, or clear it.";
  if (state.driving) return `You are moving the body. ${state.overruling ? "Hand back, or give" : "Give"} an order, to let the agent go on.`;
  const runs = `Each order runs ${types && state.reached.length ? "until it is done" : "for one turn"}`;
  const keys = hasKeys() ? " The keys take over the body." : "";
  if (state.overruling) return `You have taken over. ${runs}. Hand back when you like.`;
  if (state.setter !== "person") return `Give an order at any time to overrule.${types ? " The world waits while you type." : ""}${keys}`;
  if (types && state.reached.length) return `Click a step, or type an order. ${runs}.${keys}`;
  return `Each order runs for one turn. ${types && !touch ? "Enter alone" : "“One more turn”"} gives it another.`;
}

function renderSentences() {
  const sentences = JSON.stringify(state.said);
  if (sentences === shownSentences) return;
  shownSentences = sentences;
  const rows = state.said.map(([role, overrules, text]) => {
    const isOwn = overrules || (state[role] === "person" && [role, "solo"].includes(seat));
    const speaker = isOwn ? "You" : (SPEAKERS[state[role]] ?? (role === "setter" ? "Setter" : "Solver"));
    const words = role in CHANGES ? element("i", {}, CHANGES[role]) : element("bdi", {}, text);
    return element("li", { className: role in CHANGES ? "change" : overrules ? "overrules" : role }, element("b", {}, speaker), words);
  });
  $("said").replaceChildren(...rows);
  scrollLog();
}

// To the newest sentence or, before the first, to the rules.
function scrollLog() {
  $("log").scrollTop = $("said").hasChildNodes() ? $("log").scrollHeight : 0;
}

new ResizeObserver(scrollLog).observe($("log"));
$("run").onclick = () => send("run", { on: !state.running });
$("discard").onclick = () =>
  ask("Discard this episode?", "It ends here, and is not kept.", { "Discard it": () => send("discard") }, "Keep playing", true);
for (const id of ["hand-back", "run", "turn"]) $(id).addEventListener("click", talk.focusPlay);
addEventListener("keydown", (event) => {
  if (event.key === "Enter" && state?.ending && !(event.repeat || isAsking() || event.target.matches("button"))) $("next").click();
});
