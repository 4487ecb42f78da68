// What the user has chosen. It is kept in the browser, apart for each detector, and so outlasts a reload.
export const byId = (id) => document.getElementById(id);
export const make = (tag, properties) => Object.assign(document.createElement(tag), properties);

const storageKey = `scatterd ${location.pathname}`;

export class Choices {
  constructor() {
    try {
      this.all = JSON.parse(localStorage.getItem(storageKey)) ?? {};
    } catch {
      this.all = {};
    }
  }

  get(name) {
    return this.all[name];
  }

  set(name, value) {
    this.all[name] = value;
    try {
      localStorage.setItem(storageKey, JSON.stringify(this.all));
    } catch {
      // The browser has no room, or keeps nothing. The choice then lasts until a reload.
    }
  }

  // Fills a list with options, each a value or [value, text], and gives the chosen value. A choice holds whenever
  // it is offered, and else the `usual` one does.
  offer(id, options, usual) {
    const pairs = options.map((option) => (Array.isArray(option) ? option : [option, option]));
    const values = pairs.map(([value]) => value);
    const chosen = [this.get(id), usual, values[0]].find((value) => values.includes(value));
    const list = byId(id);
    const offered = JSON.stringify(pairs);
    // A list that is open would close if its options were replaced.
    if (list.offered !== offered && !isOpen(list)) {
      list.offered = offered;
      list.replaceChildren(...pairs.map(([value, text]) => new Option(text, value)));
    }
    if (!isOpen(list) && list.value !== chosen) list.value = chosen ?? "";
    return chosen;
  }

  // Gives the state of a checkbox. One that does not apply is hidden, and counts as off.
  checked(id, usual = false, applies = true) {
    const box = byId(id);
    box.parentElement.hidden = !applies;
    box.checked = this.get(id) ?? usual;
    return applies && box.checked;
  }
}

const knowsOpen = CSS.supports("selector(:open)");
const isOpen = (list) => knowsOpen && list.matches(":open");
