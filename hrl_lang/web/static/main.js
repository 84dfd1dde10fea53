// Shows the screen that the server names, and who is signed in.

import { ask, dismiss } from "./ask.js";
import { connect, isOnline, send } from "./connection.js";
import * as consent from "./consent.js";
import * as controls from "./controls.js";
import { $, show, write } from "./dom.js";
import * as game from "./game.js";
import * as lobby from "./lobby.js";
import * as memory from "./memory.js";
import * as talk from "./talk.js";

const SCREENS = ["closed", "consent", "lobby", "waiting", "game"];
const SEATS = {
  setter: ["Setter", "You watch, and say what to do"],
  solver: ["Solver", "You move, and follow orders"],
  solo: ["Setter and Solver", "You play, and may say what you will do"],
};
const NOTICE_MILLISECONDS = 8000;
let screen;
let name = "";
let noticeTimer;
let suspended = []; // The buttons that are disabled only for want of a connection.

function open(next) {
  if (next === screen) return;
  screen = next;
  for (const id of SCREENS) show(id, id === screen);
  show("notice", false);
  scrollTo(0, 0);
  if (screen !== "game") game.leave();
  if (screen === "consent") consent.reset();
}

function close(reason) {
  write("closed-reason", reason);
  open("closed");
}

function refused(reason) {
  show("offline", false);
  show("recording", false);
  showName("");
  close(reason);
}

function online(now) {
  show("offline", !now);
  if (!now) suspended.push(...document.querySelectorAll("main button:enabled"));
  for (const button of suspended) button.disabled = !now;
  if (now) suspended = [];
  game.noteConnection();
}

function welcome(message) {
  const recording = message.consent !== null;
  show("recording", true);
  write("recording", recording ? "Recorded" : "Not recorded");
  $("recording").classList.toggle("on", recording);
  for (const part of [consent, lobby, game]) part.prepare(message);
}

function state(message) {
  open(message.screen);
  if (screen === "game") game.render(message);
  if (screen === "waiting") lobby.wait(message);
  if (screen === "lobby") write("lobby-news", message.news);
}

function notice({ text, number }) {
  talk.refused(number);
  write("notice", text);
  show("notice", true);
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => show("notice", false), NOTICE_MILLISECONDS);
}

function showName(now) {
  if (now && screen === "consent") memory.name.set(now);
  name = now;
  write("name", name);
  write("playing-as", name && `You play as ${name}. If that is not you, sign out.`);
  show("sign-out", name !== "");
}

function forgetPerson() {
  memory.forget();
  dismiss();
  showName("");
  lobby.reset();
}

// It must work without the server too, or the next person would come back into this one's place.
function signOut() {
  forgetPerson();
  send("sign_out");
  if (!isOnline()) close("You are signed out.");
}

function askToGo(title, choices) {
  const loss = game.isUnfinished() ? (name ? "The unfinished episode is not kept." : "The episode ends here.") : "";
  const reminder = name && `Note your pseudonym, ${name}: you need it to play again, or to withdraw.`;
  ask(title, `${loss} ${reminder}`.trim(), choices, "Stay");
}

$("sign-out").onclick = () => askToGo("Sign out?", { "Sign out": signOut });
$("leave").onclick = () => {
  const leave = () => send("leave");
  askToGo("Leave this game?", name ? { "Leave and sign out": signOut, "Choose another game": leave } : { "Leave it": leave });
};
for (const button of document.querySelectorAll("[data-send]")) button.onclick = () => send(button.dataset.send);
// A new link differs from the old one only in its fragment, which by itself loads nothing.
addEventListener("hashchange", () => location.reload());

if (Object.hasOwn(SEATS, memory.seat)) {
  const [title, summary] = SEATS[memory.seat];
  document.title = `${title} · hrl-lang`;
  write("seat", title);
  write("lobby-title", summary);
  write("person-setter", memory.seat === "setter" ? "You" : "A person");
  connect({
    welcome,
    state,
    notice,
    online,
    refused,
    picture: game.draw,
    beat: controls.confirmKeys,
    catch_up: controls.confirmKeys,
    taken: talk.taken,
    name: (message) => showName(message.name),
    signed_out: forgetPerson,
  });
} else {
  refused("Open one of the links that the server printed when it started.");
}
