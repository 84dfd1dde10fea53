// The consent form. Nothing on it is agreed to, or claimed, on a person's behalf.

import { send } from "./connection.js";
import { $, write } from "./dom.js";
import * as memory from "./memory.js";

const { returning } = $("consent").elements;
let suggestion;
let offered = ""; // What the page, and not the person, put in the box.

export function prepare(welcome) {
  suggestion = welcome.suggestion;
  write("consent-text", welcome.consent ?? "");
}

export function reset() {
  $("consent").reset();
  const last = memory.name.get();
  // Only the person knows whether they are the last one to have played here.
  if (!last) returning.value = "no";
  write("last-name", last ? `This browser last played as ${last}.` : "Type the pseudonym that you had.");
  offered = "";
  offer();
}

function offer() {
  const isNew = returning.value === "no";
  if ([offered, ""].includes($("pseudonym").value)) $("pseudonym").value = offered = isNew ? (suggestion ?? "") : memory.name.get();
  const advice = suggestion ? "Not your real name." : "The one that you were given.";
  write("pseudonym-hint", `${advice} Note it down: you need it to play again, or to withdraw.`);
}

// Someone has signed out in another tab.
addEventListener("storage", ({ key, newValue }) => key?.endsWith(":name") && newValue === null && reset());
for (const radio of returning) radio.onchange = offer;
$("consent").onsubmit = (event) => {
  event.preventDefault();
  send("consent", { name: $("pseudonym").value, returning: returning.value === "yes" });
};
