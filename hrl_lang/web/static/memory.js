// What the browser remembers between visits. Signing out forgets it.

// A proxy may show the pages under a prefix, and several studies under one origin.
const [, prefix, lastPart] = location.pathname.match(/(.*)\/(.*)/);
export const seat = lastPart;

function slot(storage, name, ofSeat = seat) {
  const key = `${prefix}/${ofSeat}:${name}`;
  return {
    get: () => storage.getItem(key) ?? "",
    set: (value) => (value ? storage.setItem(key, value) : storage.removeItem(key)),
  };
}

export const tabsPlace = slot(sessionStorage, "place");
export const browsersPlace = slot(localStorage, "place");
export const room = slot(sessionStorage, "room");
// This seat's comes first, since one browser may have a page open for each.
const names = [seat, "setter", "solver", "solo"].map((one) => slot(localStorage, "name", one));
export const name = { get: () => names.map((one) => one.get()).find(Boolean) ?? "", set: names[0].set };

export function forget(pseudonym) {
  for (const one of [tabsPlace, browsersPlace, room, ...names.filter((kept) => kept.get() === pseudonym)]) one.set("");
}
