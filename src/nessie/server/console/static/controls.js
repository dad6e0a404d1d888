// Dialogs, menus, copy buttons and presets.

const COPIED_MS = 1500;

function closeMenus(except) {
  for (const menu of document.querySelectorAll("details.menu[open]")) {
    if (menu === except) continue;
    if (menu.contains(document.activeElement)) menu.querySelector("summary").focus();
    menu.open = false;
  }
}

async function copy(button) {
  const source = button.parentElement.querySelector("pre");
  const label = button.firstElementChild;
  try {
    await navigator.clipboard.writeText(source.textContent);
    label.textContent = "Copied";
  } catch {
    getSelection().selectAllChildren(source);
    label.textContent = "Selected";
  }
  setTimeout(() => (label.textContent = "Copy"), COPIED_MS);
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  const { open, close, copy: copies } = button?.dataset ?? {};
  closeMenus(open ? null : target.closest("details.menu"));
  if (open) document.getElementById(open).showModal();
  if (close !== undefined) button.closest("dialog").close();
  if (copies !== undefined) copy(button);
});

document.addEventListener("keydown", ({ key }) => key === "Escape" && closeMenus());

// A closed dialog keeps no password, and no refusal from an earlier try.
document.addEventListener(
  "close",
  ({ target }) => {
    target.querySelector("form").reset();
    target.querySelector(".error").replaceChildren();
  },
  true,
);

// A radio button with data-ticks ticks those boxes of its fieldset, and is on only while they match it.
function matchPresets(target) {
  const presets = [...(target.closest("fieldset")?.querySelectorAll("[data-ticks]") ?? [])];
  if (!presets.length) return;
  const boxes = [...target.closest("fieldset").querySelectorAll("[type=checkbox]")];
  const ticks = (preset, box) => JSON.parse(preset.dataset.ticks).includes(box.value);
  if (presets.includes(target)) for (const box of boxes) box.checked = ticks(target, box);
  else for (const preset of presets) preset.checked = boxes.every((box) => box.checked === ticks(preset, box));
}

document.addEventListener("change", ({ target }) => matchPresets(target));

// A browser may let a person choose before this script has come, and the choice must still be what is sent.
for (const control of document.querySelectorAll("fieldset input:is([type=radio]:checked, [type=checkbox])")) {
  if (control.checked !== control.defaultChecked) matchPresets(control);
}
