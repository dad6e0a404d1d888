// Fetches the diffs of a review as they come near the screen, one batch at a time.

import { parse, request } from "./requests.js";
import { element, sentence } from "./text.js";

const BATCH = 16;
const NAME_CHARACTERS = 200;
const NEAR = { rootMargin: "1200px 0px" };

function describe(change) {
  const name = change.querySelector(".path").textContent.split("/").at(-1);
  return { id: change.id, kind: change.dataset.kind, name: [...name].slice(-NAME_CHARACTERS).join("") };
}

function complaint(message, ...remedies) {
  const said = element("p", "remark bad complaint", ...sentence(message), " ", ...remedies);
  said.role = "alert";
  return said;
}

export class Diffs {
  constructor(review) {
    this.address = review.dataset.address;
    this.near = new Set();
    this.changes = new IntersectionObserver((entries) => this.notice(entries), NEAR);
    // Watching every change of a large draft would slow each frame, so only those of a near batch are watched.
    const batches = new IntersectionObserver((entries) => {
      for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
        batches.unobserve(target);
        for (const change of target.children) this.changes.observe(change);
      }
    }, NEAR);
    for (const batch of review.querySelectorAll(".batch")) batches.observe(batch);
    review.addEventListener("click", (event) => this.press(event));
    review.addEventListener("error", ({ target }) => this.explainImage(target), true);
  }

  async notice(entries) {
    for (const { target, isIntersecting } of entries) this.near[isIntersecting ? "add" : "delete"](target);
    if (this.busy) return;
    this.busy = true;
    while (this.near.size) {
      const batch = [...this.near].slice(0, BATCH);
      for (const change of batch) this.changes.unobserve(change);
      await this.load(batch);
      for (const change of batch) this.near.delete(change);
    }
    this.busy = false;
  }

  async fetch(changes, start) {
    const response = await request("POST", `${this.address}/diffs`, { changes: changes.map(describe), start });
    return [...parse(await response.text()).body.children];
  }

  async load(changes) {
    try {
      const diffs = await this.fetch(changes, 0);
      changes.forEach((change, index) => this.show(change, diffs[index]));
    } catch (refusal) {
      for (const change of changes) {
        change.querySelector(".diff").replaceChildren(complaint(refusal.message, this.remedy(refusal, change)));
      }
    }
  }

  remedy(refusal, change) {
    const stale = refusal.code === "review_stale";
    const button = element("button", "small", stale ? "Review it again" : "Try again");
    button.onclick = () => (stale ? location.assign(this.address) : this.load([change]));
    return button;
  }

  show(change, diff) {
    change.querySelector(".diff").replaceChildren(diff);
    const { added, removed } = diff.dataset;
    if (added === undefined) return;
    const amounts = [element("span", "created", `+${added}`), " ", element("span", "deleted", `−${removed}`)];
    change.querySelector(".amounts")?.remove();
    change.querySelector("label").after(element("span", "amounts", ...amounts));
  }

  async showRest(change) {
    const diff = change.querySelector(".diff");
    diff.querySelector(".complaint")?.remove();
    for (let button; (button = diff.querySelector("[data-start]")); ) {
      button.disabled = true;
      try {
        const [piece] = await this.fetch([change], Number(button.dataset.start));
        button.parentElement.replaceWith(piece);
      } catch (refusal) {
        button.disabled = false;
        return diff.append(complaint(refusal.message));
      }
    }
  }

  /** A browser shows a refused download as a bare failure, so the refusal is looked for first. */
  async refusalOf(address) {
    try {
      await (await request("GET", address)).body.cancel();
      return null;
    } catch (refusal) {
      return refusal.message;
    }
  }

  async download(link) {
    const diff = link.closest(".change").querySelector(".diff");
    const refusal = await this.refusalOf(link.href);
    diff.querySelector(".complaint")?.remove();
    if (refusal) diff.prepend(complaint(refusal));
    else link.cloneNode().click();
  }

  async explainImage(image) {
    image.replaceWith(complaint((await this.refusalOf(image.src)) ?? "The browser cannot show this image."));
  }

  press(event) {
    const control = event.target.closest(".change :is(button, a)");
    if (control?.matches(".fold")) control.ariaExpanded = String(control.ariaExpanded !== "true");
    if (control?.matches("[data-start]")) this.showRest(control.closest(".change"));
    if (control?.matches("[download]")) {
      event.preventDefault();
      this.download(control);
    }
  }
}
