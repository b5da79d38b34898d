"use strict";
// The address says which runs are open (#run-a or #run-a+run-b), so Back and links work.
const $ = (selector) => document.querySelector(selector);
const dialog = $("dialog");
const rows = [...document.querySelectorAll("#runs tbody tr")];
const anchorOf = (row) => row.querySelector("a").hash.slice(1);
const packed = (anchor) => document.getElementById(`packed-${anchor}`);
const wanted = () => location.hash.slice(1).split("+").filter(packed).slice(0, 2);
let opener = null;

async function unpack(anchor) {
  const bytes = Uint8Array.from(atob(packed(anchor).textContent), (c) => c.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  let html = "";
  const reader = stream.pipeThrough(new TextDecoderStream()).getReader();
  for (let part; !(part = await reader.read()).done; ) html += part.value;
  return html;
}

function offer(first, second) {
  const task = rows.find((row) => anchorOf(row) === first).dataset.task;
  const groups = ["Same task", "Other tasks"].map((label) =>
    Object.assign(document.createElement("optgroup"), { label }),
  );
  for (const row of rows.filter((each) => anchorOf(each) !== first)) {
    const [name, id] = [row.querySelector(".name").lastChild, row.querySelector("small")];
    const label = [name, row.cells[1], row.cells[2], id].map((each) => each.textContent);
    groups[row.dataset.task === task ? 0 : 1].append(new Option(label.join(" · "), anchorOf(row)));
  }
  $("#beside").replaceChildren(new Option("no other run", ""), ...groups.filter((g) => g.firstChild));
  $("#beside").value = second ?? "";
}

async function show() {
  const [address, anchors] = [location.hash, wanted()];
  if (!anchors.length) return dialog.close();
  const panes = await Promise.all(anchors.map(unpack));
  if (address !== location.hash) return;
  $("#panes").innerHTML = panes.join(""); // bench wrote this HTML, and escaped all text in it.
  dialog.classList.toggle("two", panes.length > 1);
  offer(...anchors);
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
}

function filter() {
  const fits = (row, name) => ["", row.dataset[name]].includes($(`#${name}`).value);
  for (const row of rows) row.hidden = !(fits(row, "baseline") && fits(row, "task"));
}

function sort(head) {
  const way = head.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const each of head.parentNode.cells) each.removeAttribute("aria-sort");
  head.setAttribute("aria-sort", way > 0 ? "ascending" : "descending");
  const text = new Intl.Collator("en", { numeric: true });
  const sorted = [...rows].sort((...pair) => {
    const [a, b] = pair.map((row) => row.cells[head.cellIndex]);
    if (!("value" in a.dataset)) return way * text.compare(a.textContent, b.textContent);
    const [x, y] = [a.dataset.value, b.dataset.value];
    return !x - !y || way * (x - y); // What is unknown comes last, either way.
  });
  $("#runs tbody").append(...sorted);
}

addEventListener("hashchange", show);
addEventListener("click", ({ target }) => {
  const link = target.closest("a");
  opener = link ?? opener;
  if (link?.dataset.task) {
    for (const name of ["baseline", "task"]) $(`#${name}`).value = link.dataset[name];
    filter();
  }
  if (target.matches("#runs th button")) sort(target.parentNode);
  if (target === dialog || target.id === "close") dialog.close();
});
dialog.addEventListener("close", () => {
  if (dialog.open) return;
  if (wanted().length) location.replace("#report");
  $("#panes").replaceChildren();
  opener?.focus({ preventScroll: true });
});
$("#beside").addEventListener("change", ({ target }) =>
  location.replace(`#${[wanted()[0], target.value].filter(Boolean).join("+")}`),
);
$(".filters").addEventListener("change", filter);
addEventListener("pageshow", filter);
show();
