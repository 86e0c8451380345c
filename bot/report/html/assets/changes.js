// The changes: their diffs, their verdicts, and what became of them.

const DIFF_LINES = 5000;
const LINE_CLASSES = { "+": ".added", "-": ".removed", "@": ".hunk" };

function changesTab(run) {
  const textOf = (each) => [
    [each.files, each.sites, each.summary, each.reason, each.diff, each.exceptions.map((one) => one.gate)],
    [...each.verdicts, ...each.left, ...each.exceptions].map((one) => one.reason),
    [...each.authors, ...each.reviewers].map((number) => agents.get(number).label),
  ];
  const facets = ["state", "by", "phase", "branch"];
  return drawWithFilters(run.changes, "change", facets, textOf, (found) => list(found, drawChange));
}

const nameChange = (change) => change.files.join(", ") || "No file";
const describeChange = (change) => joinWithDots(`by ${change.by}`, change.phase, change.branch);
const drawChangeLink = (number, ...label) => button(".link", () => openDialog("change", number), label);

function drawChange(change, among) {
  const summary = [badge(change.state), " ", el("code", nameChange(change)), " ", el("span.muted", describeChange(change))];
  return drawCollapsible(summary, () => drawChangeDetails(change), among <= OPEN_UP_TO && change.state !== "replaced");
}

function changeDialog(change) {
  const content = [el("p.muted", describeChange(change)), drawChangeDetails(change)];
  return { title: nameChange(change), state: change.state, content };
}

function drawChangeDetails(change) {
  const drawVersion = (number) => {
    const { state } = changes.get(number);
    return drawChangeLink(number, `${number < change.number ? "earlier" : "later"} (${state})`);
  };
  return [
    change.reason && applyTone(el("div.notice", drawReason(change.reason)), change.state),
    change.summary && el("p", change.summary),
    change.verdicts.map((verdict) => drawVerdict(verdict, change.state === "approved")),
    change.exceptions.map(drawException),
    change.left.map((left) => el("p", badge("left"), " ", el("code", left.site), " ", left.reason)),
    drawLinks("Written by", change.authors.map(drawAgentLink)),
    drawLinks("Reviewed by", change.reviewers.map(drawAgentLink)),
    drawLinks("Other versions", change.versions.map(drawVersion)),
    change.diff ? drawDiff(change.diff) : el("p.muted", "Nothing was edited."),
  ];
}

const describeException = ({ gate, path, reason }) => [el("code", path), ", exception to the gate ", el("code", gate), ": ", reason];

const drawException = (exception) =>
  notice("waiting", describeException(exception), exception.tested === false && el("strong", " No check tested it."));

function drawVerdict({ approved, reason, model }, stands) {
  const word = approved ? "approved" : "rejected";
  const tone = approved && !stands ? "" : word;
  return model ? notice(tone, el("strong", `${model} ${word}: `), reason) : notice("unreviewed", "No reviewer read this.");
}

function drawDiff(diff) {
  const lines = diff.replace(/\n$/, "").split("\n");
  let inHunk = false;
  const drawn = lines.slice(0, DIFF_LINES).map((line) => {
    inHunk = line.startsWith("@@") || (inHunk && !line.startsWith("diff "));
    return el(`span${inHunk ? (LINE_CLASSES[line[0]] ?? "") : ".muted"}`, `${line.replace(/\r$/, "")}\n`);
  });
  return el("pre.diff", drawn, lines.slice(DIFF_LINES).join("\n"));
}
