// Everything that reaches the page goes in as text. The content security policy forbids parsing strings as HTML.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Leaves equal text alone, so that a screen reader does not repeat it at every step.
export function write(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
}

export function show(id, visible) {
  $(id).hidden = !visible;
}

export const isTouch = () => matchMedia("(pointer: coarse)").matches;
