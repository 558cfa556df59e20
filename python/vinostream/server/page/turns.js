// A conversation on the page, written or spoken. Its history is what it shows as said and not as forgotten.
import { element, following } from "./dom.js";
import { keep, newKey, restored } from "./storage.js";
import { change } from "./undo.js";

export const CUT_OFF = "The reply was cut off here.";

class Turn {
  // The record has `role` and `text`, and may have `unheard`, `note`, `isForgotten` and `isUnfinished`.
  constructor(key, record, box) {
    Object.assign(this, { key, record, box });
    this.bubble = element("p", { className: record.role, dir: "auto" });
    this.note = element("p", { className: "note" });
    box.append(this.bubble);
    this.#draw();
  }

  append(text) {
    this.record.text += text;
    following(this.box, () => this.bubble.append(text));
    keep(this.key, this.record);
  }

  update(fields) {
    keep(this.key, Object.assign(this.record, fields));
    following(this.box, () => this.#draw());
  }

  setKept(isKept) {
    keep(this.key, isKept ? this.record : undefined);
    if (isKept) this.box.append(this.bubble);
    else this.bubble.remove();
    this.#draw();
  }

  #draw() {
    const { text, unheard, note, isForgotten } = this.record;
    const struck = unheard ? [element("del", { title: "Not heard, and so not in the history" }, unheard)] : [];
    if (unheard || this.bubble.textContent !== text) this.bubble.replaceChildren(text, ...struck);
    this.bubble.classList.toggle("forgotten", Boolean(isForgotten));
    this.note.textContent = note ?? "";
    if (note && this.bubble.isConnected) this.bubble.after(this.note);
    else this.note.remove();
  }
}

export class Turns {
  all = [];

  constructor(prefix, box) {
    Object.assign(this, { prefix, box });
    for (const [key, record] of restored(prefix)) {
      if (record.isUnfinished) record.note = CUT_OFF;
      if (record.text || record.unheard) this.all.push(new Turn(prefix + key, record, box));
      else keep(prefix + key);
    }
    box.scrollTop = box.scrollHeight;
  }

  get remembered() {
    return this.all.filter(({ record }) => record.text && !record.isForgotten);
  }

  add(record) {
    following(this.box, () => this.all.push(new Turn(this.prefix + newKey(), { text: "", ...record }, this.box)));
    keep(this.all.at(-1).key, this.all.at(-1).record);
    return this.all.at(-1);
  }

  remove(turn) {
    turn.setKept(false);
    this.all = this.all.filter((each) => each !== turn);
  }

  // Undoing it puts the turns back before any that have come since.
  clear(label) {
    const cleared = [...this.all];
    const set = (areKept) => {
      const others = this.all.filter((turn) => !cleared.includes(turn));
      this.all = areKept ? [...cleared, ...others] : others;
      for (const turn of areKept ? this.all : cleared) turn.setKept(areKept);
    };
    if (cleared.length) change(label, set, true, false);
  }
}
