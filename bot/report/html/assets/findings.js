// A review or an audit: its findings, and the files that it did not read.

const formatPlace = ({ path, line, end_line }) => `${path}:${line}${end_line > line ? `-${end_line}` : ""}`;
const listLines = ({ path, line, end_line }) => Array.from({ length: end_line - line + 1 }, (_, at) => `${path}:${line + at}`);

function findingsTab({ review }) {
  const { findings, unreviewed } = review;
  const textOf = (each) => [
    [each.title, each.body, each.suggestion, each.proof],
    [each, ...each.also].map((place) => [formatPlace(place), listLines(place), place.quote]),
  ];
  const facets = ["severity", "category", "status"];
  const tone = unreviewed.length ? "waiting" : findings.some((each) => each.open) ? "" : "done";
  return [
    notice(tone, el("strong", review.headline), " ", review.coverage),
    review.notes.map((note) => note && el("p", note)),
    drawFileReasons("Not reviewed", unreviewed),
    findings.length && drawWithFilters(findings, "finding", facets, textOf, (found) => list(found, drawFinding)),
    drawFileReasons("Skipped", review.skipped),
  ];
}

function drawFinding(finding, among) {
  const { also, reproduction, proven } = finding;
  const summary = [
    [badge(finding.open ? finding.severity : finding.status), " ", proven && [badge("proven"), " "]],
    [el("strong", finding.title), " ", el("code.muted", formatPlace(finding))],
    also.length && el("span.muted", ` and ${counted(also.length, "other place")}`),
  ];
  const content = () => [
    el("p.muted", joinWithDots(finding.category, finding.status)),
    el("p", finding.body),
    drawQuote(finding),
    also.map((place) => [el("p", "Also at ", el("code", formatPlace(place))), drawQuote(place)]),
    finding.proof && notice(proven ? "proven" : "", finding.proof),
    proven && [
      el("p", el("code", reproduction.path)),
      el("pre.output", reproduction.content),
      el("pre.output", `$ ${reproduction.command}\n${reproduction.output}`),
    ],
  ];
  return drawCollapsible(summary, content, finding.open && among <= OPEN_UP_TO);
}

/** Draws a place's lines with their numbers and, as in a diff, the lines that are suggested instead. */
function drawQuote({ line, end_line, quote, suggestion = null }) {
  const drawLines = (text, selector, label) =>
    text && text.split(/\r?\n/).map((each, at) => el(selector, el("i", label(at).padStart(`${end_line}`.length + 2)), each));
  const replaced = suggestion !== null;
  const quoted = drawLines(quote, replaced ? "span.removed" : "span", (at) => `${line + at} ${replaced ? "-" : " "}`);
  const suggested = drawLines(suggestion, "span.added", () => "+");
  return [replaced && el("p.muted", "Suggested change"), (quoted || suggested) && el("pre.diff.numbered", quoted, suggested)];
}
