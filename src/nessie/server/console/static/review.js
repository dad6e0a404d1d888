// A draft under review: which changes are selected, and what the dialogs then promote or discard.

import { Diffs } from "./diffs.js";
import { counted, element } from "./text.js";

const NAMED_IN_DIALOG = 8;

const boxOf = (change) => change.querySelector("input");
const nameOf = (change) =>
  change.querySelector(".path").textContent + (change.dataset.kind === "deleted" ? " (deleted)" : "");
const groupOf = (change) => change.dataset.group ?? change.id;

class DraftReview extends HTMLElement {
  connectedCallback() {
    if (this.changes) return;
    this.changes = [...this.querySelectorAll(".change")];
    this.groups = Map.groupBy(this.changes, groupOf);
    this.diffs = new Diffs(this);
    this.addEventListener("click", ({ target }) => this.press(target.closest("button")));
    this.addEventListener("change", ({ target }) => {
      const change = target.closest(".change");
      if (change) this.select(this.together(change), target.checked);
    });
    // An id stands for exact content, so what the person turned down stays so when they review again.
    const declined = new Set(JSON.parse(sessionStorage.getItem(this.dataset.address)));
    const groups = [...this.groups.values()].filter((group) => group.some(({ id }) => declined.has(id)));
    this.select(groups.flat(), false);
  }

  get selected() {
    return this.changes.filter((change) => boxOf(change).checked);
  }

  together(change) {
    return this.groups.get(groupOf(change));
  }

  select(changes, on) {
    for (const change of changes) boxOf(change).checked = on && !boxOf(change).disabled;
    const { length } = this.selected;
    this.querySelector("#tally").textContent =
      `${length.toLocaleString("en")} of ${counted(this.changes.length, "change")} selected`;
    for (const button of this.querySelectorAll("[data-of=selected]")) button.disabled = !length;
    const declined = this.changes.filter((change) => boxOf(change).defaultChecked && !boxOf(change).checked);
    try {
      sessionStorage.setItem(this.dataset.address, JSON.stringify(declined.map((change) => change.id)));
    } catch {
      // A very large draft does not fit the storage, and then starts from its defaults again.
    }
  }

  press(button) {
    const { select, open, of } = button?.dataset ?? {};
    if (select) this.select(this.changes, select === "all");
    if (of) this.propose(open, of === "selected" ? this.selected : this.together(button.closest(".change")));
  }

  /** The dialog sends exactly what it shows. */
  propose(id, changes) {
    const form = document.getElementById(id).querySelector("form");
    form.elements.changes.value = JSON.stringify(changes.map((change) => change.id));
    form.querySelector("[data-count]").textContent = counted(changes.length, "change");
    const names = changes.slice(0, NAMED_IN_DIALOG).map(nameOf);
    const unnamed = changes.length - names.length;
    if (unnamed) names.push(`and ${unnamed.toLocaleString("en")} more`);
    form.querySelector(".chosen").replaceChildren(...names.map((name) => element("li", "", name)));
    const warning = form.querySelector("[data-flagged]");
    if (!warning) return;
    const flagged = changes.filter((change) => "flag" in change.dataset).length;
    warning.hidden = !flagged;
    warning.textContent = `This includes ${counted(flagged, "flagged file")}, which the computer may later run or trust.`;
  }
}

customElements.define("draft-review", DraftReview);
