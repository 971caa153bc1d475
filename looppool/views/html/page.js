"use strict";

// Filters a section's rows, and folds a long list. Gives a function that shows them all again.
function makeFilter(section) {
  const rows = [...section.querySelector(".rows").children];
  const buttons = [...section.querySelectorAll("[data-only]")];
  const search = section.querySelector("input");
  const more = section.querySelector(".more");
  const texts = new Map();
  let fold = Number(section.dataset.fold) || Infinity;
  let only = null;

  function holds(row, words) {
    if (!words.length) return true;
    if (!texts.has(row)) texts.set(row, row.textContent.toLowerCase());
    return words.every((word) => texts.get(row).includes(word));
  }

  function update() {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    let found = 0;
    for (const row of rows) {
      const matches = (!only || row.classList.contains(only)) && holds(row, words);
      found += matches;
      row.hidden = !matches || found > fold;
    }
    for (const button of buttons) button.setAttribute("aria-pressed", button.dataset.only === only);
    more.hidden = found > 0 && found <= fold;
    more.disabled = found === 0;
    more.textContent = found ? `Show all ${found}` : "Nothing matches";
  }

  for (const button of buttons) {
    button.addEventListener("click", () => {
      only = only === button.dataset.only ? null : button.dataset.only;
      update();
    });
  }
  search.addEventListener("input", update);
  more.addEventListener("click", () => {
    fold = Infinity;
    update();
  });
  section.querySelector(".tools").hidden = false;
  update();
  return () => {
    [fold, only, search.value] = [Infinity, null, ""];
    update();
  };
}

const showAll = [...document.querySelectorAll("#plays, #spawns")].map(makeFilter);

function reveal(hash) {
  const target = document.getElementById(hash.slice(1));
  if (!target?.matches("details")) return;
  if (target.closest("[hidden]")) showAll.forEach((show) => show());
  for (let row = target; row; row = row.parentElement.closest("details")) row.open = true;
  target.scrollIntoView();
}

addEventListener("hashchange", () => reveal(location.hash));
addEventListener("click", (event) => reveal(event.target.closest("a")?.hash ?? ""));
reveal(location.hash);
