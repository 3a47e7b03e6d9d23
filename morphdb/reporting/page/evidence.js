// Renders the evidence for one cell. User text becomes text nodes only, never markup.

const SVG_TAGS = new Set(["svg", "rect", "line", "text"]);
const MIN_PAIRS_FOR_NARROW_BARS = 100;
const TAIL_SHARE = 0.005;
const MAX_DISAGREEMENTS = 8;
const SOLVER_DESCRIPTIONS = {
  "3cosadd": "adds one other pair's offset",
  "3cosmul": "multiplies cosines with one other pair",
  "3cosadd-reverse": "finds the root from the derived word",
  "mean-offset": "adds the mean offset",
  nearest: "the root's nearest neighbour; the control",
  lrcos: "the nearest word that a classifier calls derived",
  "linear-map": "applies a fitted matrix",
  "lr-map": "a fitted matrix with that classifier",
};

async function decodeData(base64) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

const data = await decodeData(document.getElementById("data").textContent);
const UNPRINTABLE = new RegExp(data.unprintable, "gu");
const MODEL_LABELS = new Map(data.labels);

function escapeControlCharacters(text) {
  return text.replace(UNPRINTABLE, (character) => {
    const code = character.codePointAt(0).toString(16);
    return code.length > 2 ? `\\u${code}` : `\\x${code.padStart(2, "0")}`;
  });
}

function createElement(tag, attributes, ...children) {
  const node = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return node;
}

const formatDecimal = (value) => value?.toFixed(2).replace("-0.00", "0.00").replace("-", "−") ?? "–";
const formatPoints = (value) => (100 * value).toFixed(0).replace("-0", "0").replace("-", "−");
const formatPercent = (value) => (value == null ? "–" : `${formatPoints(value)}%`);
const formatSignificant = (value) => String(Number(value.toPrecision(3)));
const formatInteger = (value) => value.toLocaleString("en");
const formatCount = (count, noun) => `${formatInteger(count)} ${noun}${count === 1 ? "" : "s"}`;
const formatInterval = (low, high, format) => (low == null ? "" : ` (${format(low)}\u00a0to\u00a0${format(high)})`);
const insertWordBreaks = (text) => text.split(/(?<=[|;])/).map((part, index) => [index > 0 && createElement("wbr", {}), part]);
const insertCommas = (items) => items.map((item, index) => [index > 0 && ", ", item]);
const renderText = (text, attributes = {}) => createElement("bdi", attributes, insertWordBreaks(escapeControlCharacters(text)));
const renderModel = (name) => renderText(MODEL_LABELS.get(name));
const renderPair = (pair) => [renderText(pair.root), " → ", renderText(pair.derived)];
const renderNote = (...children) => createElement("p", {}, ...children);
const renderHeading = (...children) => createElement("h4", {}, ...children);
const findCell = (row, model) => data.cells.find((cell) => cell.id === row.id && cell.model === model);
const findModel = (grid, name) => data.models.find((model) => model.language === grid.language && model.model === name);

function renderVerdict(grid, row, model) {
  const level = row.verdict_levels[grid.models.indexOf(model)];
  return createElement("span", { class: level == null ? "badge" : `badge v${level}` }, data.verdicts[level] ?? "no pairs");
}

// `columns` holds a [heading, CSS class] per column, and `rows` the cell contents of each row.
function renderTable(className, columns, rows) {
  const renderCell = (tag, content, index) => createElement(tag, { class: columns[index][1] ?? "" }, content);
  const renderRow = (tag, cells) => createElement("tr", {}, cells.map((content, index) => renderCell(tag, content, index)));
  const head = createElement("thead", {}, renderRow("th", columns.map(([heading]) => heading)));
  return createElement("table", { class: `plain ${className}` }, head, createElement("tbody", {}, rows.map((row) => renderRow("td", row))));
}

// Returns `text` as an SQL string expression that is safe between a shell's double quotes.
function quoteLiteral(text) {
  const special = new RegExp(`${data.unprintable}|["$\`\\\\!]`, "gu");
  return `'${text.replaceAll("'", "''").replace(special, (character) => `' || chr(${character.codePointAt(0)}) || '`)}'`;
}

function renderQuery(title, selectClause, filters, suffix = "") {
  const conditions = Object.entries(filters).map(([column, value]) => `${column} = ${quoteLiteral(value)}`);
  const query = `${selectClause}\nWHERE ${conditions.join(" AND ")}${suffix}`;
  return createElement("details", { class: "sql" }, createElement("summary", {}, `SQL for ${title}`), createElement("pre", {}, query));
}

function renderSignificanceTests(cell) {
  if (cell.q_proximity == null) return renderNote("A verdict needs 10 pairs, so nothing was tested.");
  const formatQValue = (value) => (value == null ? "" : value < 0.001 ? "< 0.001" : value.toFixed(3));
  const adjusted = `${formatDecimal(cell.adjusted_concentration)} without word frequency and length (at least ${formatDecimal(cell.adjusted_low)}; it must exceed 0.02)`;
  const untrained = cell.twin_accuracy == null ? "" : `, and the untrained baseline ${formatPercent(cell.twin_accuracy)}`;
  const controlQValues = [cell.q_control, cell.q_twin].filter((value) => value != null);
  const rows = [
    [
      ["Proximity", renderNote("The cosine of a pair's words, less that of random words as frequent.")],
      formatDecimal(cell.proximity) + formatInterval(cell.proximity_low, cell.proximity_high, formatDecimal),
      formatQValue(cell.q_proximity),
    ],
    [
      ["Direction", renderNote(`The cosine of two offsets. It is ${formatDecimal(cell.shuffled_concentration)} with words shuffled, and ${adjusted}.`)],
      formatDecimal(cell.offset_concentration) + formatInterval(cell.concentration_low, cell.concentration_high, formatDecimal),
      formatQValue(cell.q_direction),
    ],
    [
      ["Analogy", renderNote("Words found by the mean offset, less those found by the nearest neighbour.")],
      formatPercent(cell.gain) + formatInterval(cell.gain_low, cell.gain_high, formatPoints),
      formatQValue(cell.q_analogy),
    ],
    cell.common_accuracy != null && [
      ["Beyond spelling", renderNote(`Words found as in the ranking. Random vectors that follow spelling as closely find ${formatPercent(cell.lookalike_score)}${untrained}.`)],
      formatPercent(cell.common_accuracy) + formatInterval(cell.common_low, cell.common_high, formatPoints),
      formatQValue(controlQValues.length ? Math.max(...controlQValues) : null),
    ],
  ];
  return [
    renderTable("tests", [["Test"], ["Effect", "number"], ["q", "number"]], rows.filter(Boolean)),
    renderNote("q is the p-value, adjusted for the number of relations tested. A test is passed at 0.05 or less."),
  ];
}

// Returns each bar's share of the histogram of `measure` in a cell or model, merging `mergeFactor` stored bars into one.
function computeBarShares(record, measure, mergeFactor) {
  const histogram = record.histograms?.find((candidate) => candidate.measure === measure);
  if (!histogram) return [];
  const total = histogram.n.reduce((sum, count) => sum + count);
  const shares = Array(Math.floor(histogram.bar.at(-1) / mergeFactor) + 1).fill(0);
  histogram.bar.forEach((bar, index) => (shares[Math.floor(bar / mergeFactor)] += histogram.n[index] / total));
  return shares;
}

// Returns the number of leading bars that hold all but TAIL_SHARE of the distribution.
function countBarsBeforeTail(shares) {
  let sum = 0;
  return shares.findIndex((share) => (sum += share) >= 1 - TAIL_SHARE) + 1;
}

function renderHistogram(cell, model, measure, title) {
  const [width, height, margin] = [300, 84, 8];
  const mergeFactor = cell.n_pairs >= MIN_PAIRS_FOR_NARROW_BARS ? 1 : 2;
  const distributions = [model, cell].map((record) => computeBarShares(record, measure, mergeFactor));
  const barCount = Math.max(...distributions.map(countBarsBeforeTail)) + 1;
  const [randomShares, relationShares] = distributions.map((shares) =>
    shares.length > barCount ? [...shares.slice(0, barCount - 1), shares.slice(barCount - 1).reduce((sum, share) => sum + share)] : shares,
  );
  const maxShare = Math.max(...randomShares, ...relationShares);
  const barWidth = (width - 2 * margin) / barCount;
  // The x axis shows the ratio to the mean of `measure` over random pairs.
  const ratioPerBar = (mergeFactor * model.bar_width) / (model[`mean_${measure}`] || 1);
  const maxRatio = barCount * ratioPerBar;
  const toX = (ratio) => margin + (ratio / ratioPerBar) * barWidth;
  const renderBars = (shares, attributes) =>
    shares.map((share, index) => {
      const barHeight = (share / maxShare) * height;
      return createElement("rect", { x: margin + index * barWidth, y: height - barHeight, width: barWidth, height: barHeight, ...attributes });
    });
  const renderRule = (ratio, attributes) => createElement("line", { x1: toX(ratio), x2: toX(ratio), y1: 0, y2: height, ...attributes });
  const tickStep = Math.ceil(maxRatio / 4) / 2;
  const ticks = Array.from({ length: Math.floor(maxRatio / tickStep) + 1 }, (_, index) => index * tickStep);
  const [mean, meanRatio] = [cell[`mean_${measure}`], cell[`${measure}_ratio`]];
  const caption =
    mean == null
      ? "needs two pairs"
      : `mean ${mean} against ${formatSignificant(model[`mean_${measure}`])}, or ${formatDecimal(meanRatio)} × random`;
  const svg = createElement(
    "svg",
    { viewBox: `0 0 ${width} ${height + 30}`, role: "img", "aria-label": `${title}: ${caption}` },
    renderBars(randomShares, { fill: "var(--random)" }),
    renderBars(relationShares, { fill: model.colour, opacity: 0.8 }),
    renderRule(1, { stroke: "var(--muted)", "stroke-dasharray": 3 }),
    meanRatio == null ? null : renderRule(Math.min(meanRatio, maxRatio), { stroke: "var(--text)" }),
    createElement("line", { x1: margin, x2: width - margin, y1: height, y2: height, stroke: "var(--muted)" }),
    ticks.map((tick) => createElement("text", { x: toX(tick), y: height + 13 }, String(tick))),
    createElement("text", { x: width / 2, y: height + 27 }, "Ratio to the random mean"),
  );
  return createElement("figure", {}, createElement("figcaption", {}, title), renderNote(caption), svg);
}

function renderDistributions(cell, model) {
  const titles = { diff_norm: "Length of the offset", diff_of_diffs: "Distance between two offsets" };
  const figures = Object.entries(titles).map(([measure, title]) => renderHistogram(cell, model, measure, title));
  return [renderHeading("Offsets, beside those of random pairs (grey)"), createElement("div", { class: "histograms" }, figures)];
}

function renderAccuracy(cell) {
  if (!cell.accuracy) return [];
  const rows = cell.accuracy.map((row) => [
    [row.solver, row.examples_sampled && "*", renderNote(SOLVER_DESCRIPTIONS[row.solver])],
    formatPercent(row.accuracy) + formatInterval(row.accuracy_low, row.accuracy_high, formatPoints),
    formatPercent(row.inputs_allowed),
  ]);
  return [
    renderHeading("Derived words found, among all the model's words"),
    renderTable("accuracy", [["Solver"], ["Found", "number"], ["Inputs allowed", "number muted"]], rows),
    renderNote(
      "A solver is a way to find the word. With inputs allowed, it may answer with a word of the question, such as the root.",
      cell.accuracy.some((row) => row.examples_sampled) && " * Examples were sampled.",
    ),
  ];
}

function renderExamples(cell, filters) {
  const rows = (cell.examples ?? []).map((pair) => [
    renderPair(pair),
    pair.answer_rank === 1 ? "✓" : pair.predicted == null ? "–" : renderText(pair.predicted, { class: "wrong" }),
    pair.answer_rank == null ? "–" : formatInteger(pair.answer_rank),
  ]);
  const errorCounts = cell.errors?.map((error) => `${error.kind} ${formatInteger(error.n_errors)}`).join("; ");
  return [
    renderHeading("The most frequent words, right and wrong"),
    renderTable("pairs", [["Pair"], ["The mean offset gave"], ["Right word's rank", "number"]], rows),
    errorCounts && renderNote(`All errors, by kind: ${errorCounts}.`),
    cell.accuracy && renderQuery("all pairs", "SELECT root, derived, solver, n_correct, n_questions FROM pair_scores", filters),
    errorCounts && renderQuery("all wrong answers", "SELECT root, derived, solver, predicted, kind, n FROM wrong_answers", filters),
  ];
}

function renderMissingWords(cell, filters) {
  const missingCount = cell.n_listed - (cell.n_pairs ?? 0);
  if (!missingCount) return [];
  const reasons = [...new Set(cell.missing?.map((row) => row.reason))];
  const renderWords = (reason) => cell.missing.filter((row) => row.reason === reason).map((row) => renderText(row.word));
  const scope = missingCount > data.max_missing_pairs ? ` in the most frequent ${data.max_missing_pairs}` : "";
  return [
    renderHeading("Missing words"),
    createElement(
      "div",
      { class: "missing" },
      renderNote(`${formatCount(missingCount, "pair")} could not be used. These words are the cause${scope}.`),
      reasons.map((reason) => renderNote(insertCommas(renderWords(reason)), `: ${escapeControlCharacters(reason)}.`)),
    ),
    renderQuery("all missing words", "SELECT root, derived, word, reason FROM missing_words", filters),
  ];
}

function renderComparison(grid, row, modelNames, filters) {
  const [a, b] = modelNames.map((name) => findModel(grid, name).ordinal);
  const counts = data.comparisons.find((entry) => entry.id === row.id && entry.a === Math.min(a, b) && entry.b === Math.max(a, b));
  if (!counts) return renderNote("The two have no pair of this relation that the ranking scores both on.");
  const [exclusiveCounts, low, high] =
    a < b ? [[counts.only_a, counts.only_b], counts.low, counts.high] : [[counts.only_b, counts.only_a], -counts.high, -counts.low];
  const disagreements = data.disagreements.filter((pair) => pair.id === row.id);
  const exclusivePairs = [[a, b], [b, a]].map(([correct, incorrect], index) => {
    const isRecovered = (pair) => pair.recovered_models?.some(([model, other]) => model === incorrect && other === correct);
    const pairs = disagreements.filter((pair) => pair.correct_models.includes(correct) && pair.incorrect_models.includes(incorrect) && !isRecovered(pair)).slice(0, MAX_DISAGREEMENTS);
    const omittedCount = exclusiveCounts[index] - pairs.length;
    return [pairs.map((pair) => createElement("div", {}, renderPair(pair))), omittedCount > 0 && renderNote(`${formatInteger(omittedCount)} not listed`)];
  });
  const rows = [
    ["Verdict", ...modelNames.map((name) => renderVerdict(grid, row, name))],
    ["Pairs tested", ...modelNames.map((name) => formatInteger(findCell(row, name).n_pairs ?? 0))],
    ["Found among the candidates that both have", ...exclusiveCounts.map((count) => formatPercent((counts.n_both + count) / counts.n))],
    ["Only it found", ...exclusiveCounts.map(formatInteger)],
    ["", ...exclusivePairs],
  ];
  const outcome = low > 0 || high < 0 ? [renderModel(modelNames[low > 0 ? 0 : 1]), " is ahead by"] : "the two can't be told apart: the difference is";
  const difference = (exclusiveCounts[0] - exclusiveCounts[1]) / counts.n;
  const [margin, ...bounds] = high < 0 ? [-difference, -high, -low] : [difference, low, high];
  const marginText = ` ${formatPoints(margin)} points${formatInterval(...bounds, formatPoints)}.`;
  const { model, ...relationFilters } = filters;
  return [
    createElement("p", { class: "sentence" }, `On the ${formatCount(counts.n, "pair")} that the ranking scores both on, `, outcome, marginText),
    renderTable("comparison", [["", "muted"], ...modelNames.map((name) => [renderModel(name)])], rows),
    exclusiveCounts[0] + exclusiveCounts[1] > 0 && renderQuery(
      "all disagreements, among each model's own candidates",
      "SELECT root, derived, a.model, a.correct FROM common_answers AS a\nJOIN common_answers AS b USING (language, pair_set, relation, pair)\nJOIN affix_pairs USING (language, pair_set, relation, pair)",
      { ...relationFilters, "a.model": modelNames[0], "b.model": modelNames[1] },
      "\nAND a.scored AND b.scored AND a.correct <> b.correct",
    ),
  ];
}

function renderEvidence({ grid, row, model, versus }) {
  const cell = findCell(row, model);
  const filters = { language: grid.language, pair_set: grid.pair_set, relation: row.relation, model };
  const title = createElement("h3", {}, renderText(row.relation), " in ", renderModel(model), " ", renderVerdict(grid, row, model));
  if (!cell) {
    const note = renderNote("To stay small, this page holds the evidence only for the largest relations. The study has it all.");
    return [title, note, renderQuery("the evidence", "FROM affix_verdicts", filters), renderQuery("missing words", "FROM missing_words", filters)];
  }
  const sizeNote = renderNote(`It is tested on ${formatInteger(cell.n_pairs ?? 0)} of the ${formatCount(cell.n_listed, "pair")} in `, renderText(grid.title), ".");
  if (!cell.n_pairs) return [title, sizeNote, renderMissingWords(cell, filters)];
  const options = grid.models.flatMap((name, index) =>
    name === model ? [] : createElement("option", { value: index, ...(name === versus && { selected: "" }) }, escapeControlCharacters(MODEL_LABELS.get(name))),
  );
  const select = createElement("select", { id: "versus", "aria-label": "The model to compare with" }, options);
  return [
    title,
    sizeNote,
    renderSignificanceTests(cell),
    versus != null && [renderHeading("Beside ", select), renderComparison(grid, row, [model, versus], filters)],
    renderExamples(cell, filters),
    renderMissingWords(cell, filters),
    renderAccuracy(cell),
    renderDistributions(cell, findModel(grid, model)),
  ];
}

