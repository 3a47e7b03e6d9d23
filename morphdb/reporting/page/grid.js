// The grid of verdicts. The URL fragment stores the selected cell and the filter, and the page renders from that state.

const MAX_INITIAL_CELLS = 2000; // per grid, until "Show all" is clicked
const MAX_MODELS_WITH_FULL_LABELS = 4; // more models get one-letter verdicts
const [gridContainer, detailPanel, filterInput, matchStatus] = ["grids", "detail", "filter", "matches"].map((id) => document.getElementById(id));
const cellsByButton = new WeakMap(); // button -> { grid, row, model }
const expandedGrids = new Set();
let urlState = new URLSearchParams();

const normalizeText = (text) => text.normalize("NFC").toLowerCase();
const toUrlParameters = ({ grid, row, model }) => ({ language: grid.language, set: grid.pair_set, relation: row.relation, model });

// Each term must be a substring of the relation's name, or a prefix of a synonym of one of its features.
function matchesFilter(row, terms) {
  const name = normalizeText(row.relation);
  return terms.every((term) => name.includes(term) || (term.length > 1 && row.synonyms.some((synonym) => synonym.startsWith(term))));
}

// Returns the cell that the URL names, defaulting to the first cell.
function getSelectedCell() {
  const namedGrid = data.grids.find((grid) => grid.language === urlState.get("language") && grid.pair_set === urlState.get("set"));
  const grid = namedGrid ?? data.grids[0];
  const row = grid.rows.find((row) => row.relation === urlState.get("relation")) ?? grid.rows[0];
  const selectModel = (names, parameter) => names.find((name) => name === urlState.get(parameter)) ?? names[0];
  const model = selectModel(grid.models, "model");
  const competitors = grid.ranked_models.filter((name) => name !== model);
  return { grid, row, model, versus: selectModel(competitors, "versus"), isExplicit: Boolean(namedGrid) };
}

function renderGridRow(grid, row) {
  const cells = grid.models.map((model, index) => {
    const verdict = data.verdicts[row.verdict_levels[index]];
    const abbreviation = { absent: "×", "too few pairs": "·" }[verdict] ?? verdict?.[0].toUpperCase();
    const label = `${escapeControlCharacters(MODEL_LABELS.get(model))}: ${verdict ?? "no pairs"}`;
    const attributes = { class: verdict ? `v${row.verdict_levels[index]}` : "none", tabindex: -1, title: label, "aria-label": label };
    const button = createElement("button", attributes, (grid.models.length > MAX_MODELS_WITH_FULL_LABELS ? abbreviation : verdict?.replace(" pairs", "")) ?? "–");
    cellsByButton.set(button, { grid, row, model });
    return createElement("td", {}, button);
  });
  return createElement("tr", {}, createElement("th", { scope: "row" }, renderText(row.relation)), createElement("td", { class: "number" }, row.pair_counts), cells);
}

function renderGrid(grid, rows, selectedRow) {
  const modelCount = grid.models.length;
  const maxRows = expandedGrids.has(grid) ? Infinity : MAX_INITIAL_CELLS / modelCount;
  const visibleRows = rows.filter((row, index) => index < maxRows || row === selectedRow);
  const columns = grid.models.map((model) => createElement("th", { class: "column" }, renderModel(model)));
  const head = createElement("tr", {}, createElement("th", {}, "Relation"), createElement("th", { class: "number" }, "Pairs"), columns);
  const body = createElement("tbody", {}, visibleRows.map((row) => renderGridRow(grid, row)));
  const expandButton = createElement("button", { class: "expand" }, `Show all ${formatInteger(rows.length)}`);
  expandButton.onclick = () => (expandedGrids.add(grid), updateGrids(), highlightSelection());
  const isDense = modelCount > MAX_MODELS_WITH_FULL_LABELS;
  return [
    createElement("h3", {}, renderText(grid.title)),
    isDense && createElement("p", { class: "legend" }, "A analogy, D direction, S spelling, P proximity, × absent, · too few pairs, – no pairs"),
    createElement("table", { class: isDense ? "grid dense" : "grid", style: `--model-count:${modelCount}` }, createElement("thead", {}, head), body),
    visibleRows.length < rows.length && expandButton,
  ];
}

function updateGrids() {
  const terms = normalizeText(filterInput.value).split(/[\s,]+/).filter(Boolean);
  const matchedRows = data.grids.map((grid) => grid.rows.filter((row) => matchesFilter(row, terms)));
  const selectedRow = getSelectedCell().row;
  gridContainer.replaceChildren(createElement("div", {}, data.grids.map((grid, index) => matchedRows[index].length > 0 && renderGrid(grid, matchedRows[index], selectedRow))));
  const [matchCount, total] = [matchedRows.flat().length, formatCount(data.grids.flatMap((grid) => grid.rows).length, "relation")];
  if (!terms.length) matchStatus.textContent = `${total}, largest first. Arrow keys move through a grid.`;
  else matchStatus.textContent = matchCount ? `${formatInteger(matchCount)} of ${total} match “${filterInput.value}”.` : `No match for “${filterInput.value}” in ${total}.`;
}

// Highlights the selected cell and returns its button. Each grid has one tab stop, not one per cell.
function highlightSelection() {
  const { row, model } = getSelectedCell();
  let selectedButton;
  for (const table of gridContainer.querySelectorAll("table")) {
    const buttons = [...table.querySelectorAll("button")];
    const match = buttons.find((button) => cellsByButton.get(button).row === row && cellsByButton.get(button).model === model);
    for (const button of table.querySelectorAll("[tabindex='0']")) button.removeAttribute("aria-current"), (button.tabIndex = -1);
    (match ?? buttons[0]).tabIndex = 0;
    match?.setAttribute("aria-current", "true");
    selectedButton ??= match;
  }
  return selectedButton;
}

function updateDetailPanel() {
  const selection = getSelectedCell();
  detailPanel.classList.toggle("selected", selection.isExplicit);
  detailPanel.replaceChildren(createElement("button", { id: "close" }, "Close"), createElement("div", {}, renderEvidence(selection)));
}

// With `pushHistory`, the change adds a history entry. Keystrokes replace the current entry.
function updateUrl(changes, { pushHistory = false } = {}) {
  for (const [key, value] of Object.entries(changes)) value ? urlState.set(key, value) : urlState.delete(key);
  try {
    history[pushHistory ? "pushState" : "replaceState"](null, "", `#${urlState}`);
  } catch {
    // A page embedded in a notebook or a mail client may be denied the History API.
  }
}

function selectCell(button, options) {
  updateUrl(toUrlParameters(cellsByButton.get(button)), options);
  updateDetailPanel();
  highlightSelection();
  detailPanel.scrollTop = 0;
  button.focus({ preventScroll: true });
  scrollToSelection(button);
}

function scrollToSelection(button) {
  detailPanel.scrollIntoView({ block: "nearest" });
  button?.scrollIntoView({ block: "nearest" });
}

function restoreStateFromUrl() {
  urlState = new URLSearchParams(location.hash.includes("=") ? location.hash.slice(1) : "");
  filterInput.value = urlState.get("filter") ?? "";
  updateGrids();
  updateDetailPanel();
  const button = highlightSelection();
  if (getSelectedCell().isExplicit) scrollToSelection(button);
  else if (filterInput.value) filterInput.scrollIntoView();
}

gridContainer.addEventListener("click", ({ target }) => cellsByButton.has(target) && selectCell(target, { pushHistory: true }));
gridContainer.addEventListener("keydown", (event) => {
  const delta = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
  if (!delta || event.altKey || event.metaKey || !cellsByButton.has(event.target)) return;
  event.preventDefault();
  const [cell, row, table] = ["td", "tr", "table"].map((tag) => event.target.closest(tag));
  const nextButton = table.rows[row.rowIndex + delta[0]]?.cells[cell.cellIndex + delta[1]]?.querySelector("button");
  if (nextButton) selectCell(nextButton);
});
filterInput.addEventListener("input", () => (updateUrl({ filter: filterInput.value }), updateGrids(), highlightSelection()));
filterInput.addEventListener("keydown", (event) => {
  const firstButton = gridContainer.querySelector("td button");
  if (firstButton && ["Enter", "ArrowDown"].includes(event.key)) event.preventDefault(), selectCell(firstButton, { pushHistory: true });
});
detailPanel.addEventListener("change", ({ target }) => {
  const selection = getSelectedCell();
  updateUrl({ ...toUrlParameters(selection), versus: selection.grid.models[target.value] });
  updateDetailPanel();
  document.getElementById("versus").focus({ preventScroll: true });
});
detailPanel.addEventListener("click", ({ target }) => {
  if (target.id !== "close") return;
  const button = highlightSelection();
  updateUrl({ language: "", set: "", relation: "", model: "" }, { pushHistory: true });
  updateDetailPanel();
  button?.focus();
});
// Following a section link would overwrite the URL fragment, which stores the selection.
document.querySelector("nav").addEventListener("click", (event) => {
  if (!event.target.hash) return;
  event.preventDefault();
  document.querySelector(event.target.hash).scrollIntoView();
});
addEventListener("beforeprint", () => (data.grids.forEach((grid) => expandedGrids.add(grid)), updateGrids(), highlightSelection()));
addEventListener("popstate", restoreStateFromUrl);
restoreStateFromUrl();
