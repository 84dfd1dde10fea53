// Asks before anything is thrown away.

import { $, element, write } from "./dom.js";

let lapses = false;

// `choices` maps each button's label to what it does. The last button, which has the focus, does nothing.
// A question stays until it is answered, unless it is `ofEpisode`, and that episode ends.
export function ask(title, text, choices, refusal, ofEpisode = false) {
  lapses = ofEpisode;
  const button = (label, action, properties) => {
    const onclick = () => {
      action();
      dismiss();
    };
    return element("button", { onclick, ...properties }, label);
  };
  write("question-title", title);
  write("question-text", text);
  const buttons = Object.entries(choices).map(([label, action], index) => button(label, action, { className: index ? "" : "primary" }));
  $("answers").replaceChildren(...buttons, button(refusal, () => {}, { autofocus: true }));
  $("question").showModal();
  $("question").dispatchEvent(new Event("ask"));
}

export const isAsking = () => $("question").open;
export const dismiss = () => $("question").close();
export const episodeEnded = () => lapses && dismiss();

export function onAskingChange(listener) {
  for (const type of ["ask", "close"]) $("question").addEventListener(type, listener);
}
