// What the browser remembers between visits. Signing out forgets it.

// A proxy may show the pages under a prefix, and several studies under one origin.
const [, prefix, lastPart] = location.pathname.match(/(.*)\/(.*)/);
export const seat = lastPart;
const SEATS = ["setter", "solver", "solo"];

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
const names = [seat, ...SEATS].map((one) => slot(localStorage, "name", one));
export const name = { get: () => names.map((one) => one.get()).find(Boolean) ?? "", set: names[0].set };

// Of every seat, since the person may have had several links.
export function forget() {
  for (const one of SEATS) {
    for (const storage of [sessionStorage, localStorage]) ["place", "room", "name"].forEach((kind) => slot(storage, kind, one).set(""));
  }
}
