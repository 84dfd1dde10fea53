// Asks before anything is thrown away.

import { $, element, write } from "./dom.js";

// `choices` maps each button's label to what it does. The last button, which has the focus, does nothing.
export function ask(title, text, choices, refusal) {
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

export function onAskingChange(listener) {
  for (const type of ["ask", "close"]) $("question").addEventListener(type, listener);
}
