export const meta = {
  name: "review",
  description: "Finders read each unit through its lenses; verifiers try to refute what they claim",
  phases: [{ title: "Review", detail: "Read-only agents, pinned to one commit" }],
};

// `wf-bot review` and `wf-bot audit` run this, several times for a large job.
//
// args.workingDir: the commit to read. args.brief: what is under review. args.focus: one lens in place of ours.
// args.rounds: how often a unit is read at most. args.verifierModel: null leaves the choice to the role.
// args.width, args.agents: how many units may be open at once, and how many agents may run in all.
// args.progress: how many units earlier workflows have `done`, and the `total`.
// args.discreet: the log is public, so labels must name no place.
// args.sources: the text of the units' files, by path.
// args.units: each has an `id`, a `label`, the `answers` that an earlier workflow got for it, and one of
//   {passages: [{path, text, symbols, names}], lenses, related: [{names, text}], facts, known: [finding]}    code to search
//   {recheck}    a prompt about an earlier finding
// Returns, by unit id, {findings, dropped, fixed, failed, finished, answers}. A unit that is missing was not begun.

const LENSES = {
  general: "any defect: wrong results, and whatever breaks the code that relies on this",
  "general-and-security": "any defect: wrong results, whatever breaks the code that relies on this, and what hostile input can do",
  logic: "wrong results: conditions, boundaries, empty and missing values, types and units, order of operations, state that goes stale",
  contracts: "what other code relies on: callers, the order of parameters, names and attributes that are gone, stored and wire formats, error paths, resources left open, races",
  security: "what hostile input can do: injection, missing checks of identity or permission, leaked secrets, unsafe paths and parsing, unbounded work",
  accuracy: "statements, commands and examples that the code contradicts",
};
// The second is for a critical claim, or one that the first verifier is in doubt about.
const VERIFIER_INSTRUCTIONS = [
  "Trace the trigger through the code. Look for the guard, caller or type that rules it out.",
  "Check that it can happen. Then look for signs that it is intended or harmless: tests, comments, documents, similar code.",
];
const HUNK_ROWS = 25;
const MARGIN_ROWS = 2;
const CLAIMS_PER_VERIFIER = 4;
const SEVERITIES = ["critical", "high", "medium", "low"];
// Matches claims that a version or API does not exist. They need proof, since a model's knowledge may be out of date.
const DENIES_EXISTENCE =
  /\b(version|release|tag|API|package|library|module|method|function|option|parameter|model|action|v?\d+\.\d+|v\d+)\b((?!\b(if|when|unless)\b|\. ).){0,80}(does not exist|doesn't exist|(is|has) not (yet )?(been )?(released|published)|is not a (real|valid|known))|\b(non-?existent|no such|unreleased) (\S+ )?(version|release|tag|API|package|method|function|option|model|action)\b/i;

const text = (description) => ({ type: "string", description });
const object = (properties, ...optional) => ({
  type: "object",
  properties,
  required: Object.keys(properties).filter((name) => !optional.includes(name)),
});
const FINDING = {
  path: { type: "string" },
  line: { type: "integer" },
  quote: text("Exactly as the file has it now, without numbers or marks"),
  severity: { type: "string", enum: SEVERITIES },
  category: text("correctness, security, compatibility, concurrency, resources, performance, tests or docs"),
  title: { type: "string" },
  body: text("Trigger and result, naming the code that shows them. At most four sentences"),
  suggestion: text("Indented lines to replace the quote, if that alone mends it"),
  also: {
    type: "array",
    description: "Its other places",
    items: object({ path: { type: "string" }, line: { type: "integer" }, quote: { type: "string" } }),
  },
};
const FINDINGS = object({ findings: { type: "array", maxItems: 20, items: object(FINDING, "suggestion", "also") } });
const VERDICT = {
  reason: text("What you checked, briefly"),
  refuted: { type: "boolean" },
  doubtful: { type: "boolean", description: "You could not settle it" },
  bad_suggestion: { type: "boolean", description: "The suggested lines are wrong or not enough" },
  security: { type: "boolean", description: "Someone hostile could make use of it" },
  proof: object({ path: { type: "string" }, quote: { type: "string" } }),
};
const OPTIONAL = ["doubtful", "bad_suggestion", "security", "proof"];
// The first claim is answered as a lone one is, so a role that knows only that form still works.
const OTHER_VERDICTS = { type: "array", items: object({ claim: { type: "integer" }, ...VERDICT }, ...OPTIONAL) };

if (!args?.units) throw new Error("This workflow is run by `wf-bot review` and `wf-bot audit`, which find its units.");

const section = (title, body) => (body ? `\n\n${title}:\n${body}` : "");
const describeContext = (related, facts) =>
  section("Related code, found by name", related.map((each) => each.text).join("\n")) + section("About the project", facts.join("\n"));
const stripWhitespace = (code) => code.replace(/\s+/g, "");
// Lists identifiers, and also whole dotted or hyphenated names such as those of files and options.
const listWords = (code) => [...(code.match(/\w+/g) ?? []), ...(code.match(/-{0,2}\w+([.-]\w+)*/g) ?? [])];
const sources = new Map(Object.entries(args.sources).map(([path, code]) => [path, stripWhitespace(code)]));
const results = {};
let agentsLeft = args.agents;

// At the agent cap a unit pauses. The next workflow gets its answers and goes on from them.
// A prompt is what sibling agents share, which providers cache, and then the agent's own part.
async function askAgent(unit, role, topic, [shared, own], schema, label, place = unit.label) {
  const { answers } = results[unit.id];
  if (!(topic in answers)) {
    if (agentsLeft-- <= 0) throw Object.assign(new Error("the agent cap"), { name: "Paused" });
    answers[topic] = await agent(shared + own, {
      shared,
      agentType: role,
      label: args.discreet ? label : `${label}:${place}`,
      stepId: unit.id,
      workingDir: args.workingDir,
      policy: "read-only",
      disallowedTools: ["run_shell_command"],
      withReads: role === "verifier",
      schema,
      ...(role === "verifier" && args.verifierModel ? { model: args.verifierModel } : {}),
    });
  }
  if (!answers[topic]) results[unit.id].failed = true;
  return answers[topic];
}

// Waits for all, so that no answer that was paid for is lost when another call is stopped.
async function waitForAll(promises) {
  const settled = await Promise.allSettled(promises);
  const rejected = settled.find((each) => each.status === "rejected");
  if (rejected) throw rejected.reason;
  return settled.map((each) => each.value);
}

async function askFinders(unit, round, known) {
  const lenses = args.focus ? { focus: args.focus } : Object.fromEntries(unit.lenses.map((name) => [name, LENSES[name]]));
  const reported = known.map((each) => `- ${each.path}:${each.line} ${each.title}`).join("\n");
  const shared = [args.brief, ...unit.passages.map((each) => each.text)].join("\n\n")
    + describeContext(unit.related, unit.facts)
    + section("Already judged; do not report these again", reported);
  const answers = await waitForAll(
    Object.entries(lenses).map(([name, lens]) =>
      askAgent(unit, "finder", `${round} ${name}`, [shared, `\n\nYour lens is ${lens}.`], FINDINGS, `finder:${name}`)),
  );
  return answers.flatMap((answer) => answer?.findings ?? []).map(normalizeClaim);
}

const hasInvalidQuote = ({ path, quote }) => !stripWhitespace(quote) || sources.get(path)?.includes(stripWhitespace(quote)) === false;

function normalizeClaim(given) {
  const claim = { ...given, path: given.path.replace(/^\.\//, ""), category: given.category.trim().toLowerCase() };
  return hasInvalidQuote(claim) ? { ...claim, quote: claim.quote.replace(/^\d+\+?\t|^\+\t?/gm, "") } : claim;
}

const isSamePlace = (a, b) =>
  a.path === b.path && Math.abs(a.line - b.line) < 3 && a.category === b.category && stripWhitespace(a.quote) === stripWhitespace(b.quote);

function hasSimilarTitle(a, b) {
  const [ours, theirs] = [a, b].map((each) => new Set(each.title.toLowerCase().split(/\s+/)));
  return [...ours].filter((word) => theirs.has(word)).length >= 0.4 * new Set([...ours, ...theirs]).size;
}

// Returns the index of the row at which a passage has a quote, if it has it.
function findRow(rows, { line, quote }) {
  const first = stripWhitespace(quote.trim().split("\n")[0]);
  const distance = (index) => Math.abs((parseInt(rows[index]) || 0) - line);
  return [...rows.keys()].filter((index) => stripWhitespace(rows[index]).includes(first)).sort((a, b) => distance(a) - distance(b))[0];
}

// Returns a passage's rows around the places, and its changes if it has a place or the claims name it. Else "".
function cutHunks(passage, places, words) {
  const [opening, ...rows] = passage.text.split("\n").slice(0, -1);
  const quoted = places.filter(({ path }) => path === passage.path).flatMap((place) => findRow(rows, place) ?? []);
  const names = [passage.path.split("/").pop(), ...passage.symbols, ...passage.names.added, ...passage.names.removed];
  if (!quoted.length && !names.some((name) => words.has(name))) return "";
  const changed = [...rows.keys()].filter((index) => /^(\d+\+|-)\t/.test(rows[index]));
  const isNear = (index, others, reach) => others.some((other) => Math.abs(index - other) <= reach);
  const mentions = (index) => listWords(rows[index]).some((word) => words.has(word) && names.includes(word));
  const shown = changed.length <= 2 * HUNK_ROWS ? changed : changed.filter(mentions).slice(0, HUNK_ROWS);
  const isKept = (index) => isNear(index, quoted, HUNK_ROWS) || isNear(index, shown, MARGIN_ROWS);
  if (!quoted.length && !shown.length) return "";
  return [opening, ...rows.flatMap((row, index) => (isKept(index) ? [row] : !index || isKept(index - 1) ? ["…"] : [])), "</file>"].join("\n");
}

// A verifier sees the claims' hunks and the context that they name. Claims that name nothing in the diff need all of it.
function describeCode(unit, claims) {
  const places = claims.flatMap((claim) => [claim, ...(claim.also ?? [])]);
  const words = new Set(places.flatMap((each) => listWords([each.title, each.body, each.quote].join(" "))));
  const hunks = unit.passages.map((passage) => cutHunks(passage, places, words)).filter(Boolean);
  const related = unit.related.filter(
    (each) => each.names.some((name) => words.has(name)) || places.some(({ path, line }) => each.text.includes(`${path}:${line}:`)),
  );
  return (hunks.length ? hunks : unit.passages.map((each) => each.text)).join("\n\n") + describeContext(related, unit.facts);
}

const needsProof = (claim) => DENIES_EXISTENCE.test(`${claim.title}. ${claim.body}`);

function describeClaim(claim, number) {
  const others = (claim.also ?? []).map((each) => `${each.path}:${each.line}: ${each.quote}`).join("\n");
  return `\n\n<claim path="${claim.path}" line="${claim.line}" severity="${claim.severity}"${number ? ` number="${number}"` : ""}>\n${claim.title}\n${claim.body}`
    + `${section("It quotes", claim.quote)}${section("It suggests instead", claim.suggestion)}${section("It also names", others)}\n</claim>`
    + (needsProof(claim) ? "\nIt speaks of something that does not exist, which memory cannot settle. To let it stand, give as `proof` another quote from this repository that bears it out." : "");
}

function askVerifier(unit, claims, vote) {
  const several = claims.length > 1;
  const own = claims.map((claim, index) => describeClaim(claim, several && index + 1)).join("")
    + `\n\n${VERIFIER_INSTRUCTIONS[vote]}`
    + (several ? " Judge each claim on its own. Answer for claim 1 at the top level, and for the rest in `others`." : "");
  const schema = object(several ? { ...VERDICT, others: OTHER_VERDICTS } : VERDICT, ...OPTIONAL, "others");
  const topic = `${vote} ${claims.map((claim) => JSON.stringify(claim)).join(" ")}`;
  const shared = `${args.brief}\n\n${describeCode(unit, claims)}`;
  return askAgent(unit, "verifier", topic, [shared, own], schema, "verifier", `${claims[0].path}:${claims[0].line}`);
}

// A unit's claims share their code, so one verifier judges several. Returns its verdicts, by claim.
async function askAboutGroups(unit, claims) {
  const sorted = [...claims].sort((a, b) => (a.path > b.path) - (a.path < b.path));
  const count = Math.ceil(sorted.length / CLAIMS_PER_VERIFIER);
  const groups = Array.from({ length: count }, () => sorted.splice(0, CLAIMS_PER_VERIFIER));
  const answers = await waitForAll(groups.map((group) => askVerifier(unit, group, 0)));
  const findVerdict = (answer, index) => (index && answer ? answer.others?.find((each) => each.claim === index + 1) : answer);
  return new Map(groups.flatMap((group, at) => group.map((claim, index) => [claim, findVerdict(answers[at], index)])));
}

// Ask verifiers to refute a claim, after the first verdict if that is `given`. If none does, record a finding and return true.
async function verifyClaim(unit, claim, given) {
  const finding = { ...claim, proof: undefined };
  for (const vote of VERIFIER_INSTRUCTIONS.keys()) {
    const verdict = vote === 0 && given !== undefined ? given : await askVerifier(unit, [claim], vote);
    if (!verdict) return false;
    if (verdict.security) finding.category = "security"; // A public audit withholds these.
    if (verdict.bad_suggestion) finding.bad_suggestion = Boolean(claim.suggestion);
    if (verdict.doubtful && vote === 0) continue;
    if (verdict.refuted || (needsProof(claim) && !verdict.proof)) {
      results[unit.id].dropped++;
      return false;
    }
    if (needsProof(claim)) finding.proof = verdict.proof;
    if (claim.severity !== "critical") break;
  }
  results[unit.id].findings.push(finding);
  return true;
}

// Claims on the same lines make one finding, so the next is verified only if the last was refuted.
async function verifyUntilOneHolds(unit, alternatives, verdicts) {
  for (const claim of alternatives) if (await verifyClaim(unit, claim, verdicts.get(claim))) return true;
  return false;
}

async function searchUnit(unit) {
  const known = [...unit.known];
  for (let round = 0; round < args.rounds; round++) {
    const claims = await askFinders(unit, round, known);
    const fresh = [];
    for (const claim of claims.sort((a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity))) {
      const alternatives = fresh.find(([first]) => isSamePlace(claim, first));
      if (alternatives ? alternatives.some((other) => hasSimilarTitle(claim, other)) : known.some((other) => isSamePlace(claim, other))) continue;
      known.push(claim);
      if (hasInvalidQuote(claim)) results[unit.id].dropped++;
      else if (alternatives) alternatives.push(claim);
      else fresh.push([claim]);
    }
    const verdicts = await askAboutGroups(unit, fresh.map(([first]) => first));
    const survived = await waitForAll(fresh.map((alternatives) => verifyUntilOneHolds(unit, alternatives, verdicts)));
    if (!survived.includes(true)) return;
  }
}

async function recheckFinding(unit) {
  results[unit.id].fixed = (await askAgent(unit, "verifier", "recheck", ["", unit.recheck], object(VERDICT, ...OPTIONAL), "recheck"))?.refuted ?? false;
}

// A worker finishes a unit before it takes the next, so a run that stops early has finished work to show.
const waiting = [...args.units].reverse();
let { done, total } = args.progress ?? { done: 0, total: args.units.length };

// Says how far a large review is, each time that another tenth of it has ended.
function reportProgress() {
  const tenths = () => Math.floor((10 * done) / total);
  const before = tenths();
  done++;
  if (total >= 10 && done < total && tenths() > before) log(`Progress: ${done} of ${total} parts`);
}

async function worker() {
  while (waiting.length) {
    const unit = waiting.pop();
    results[unit.id] = { findings: [], dropped: 0, answers: unit.answers };
    try {
      await (unit.recheck ? recheckFinding(unit) : searchUnit(unit));
    } catch (error) {
      if (error.name === "Stopped" || error.name === "Paused") return;
      throw error;
    }
    results[unit.id].finished = true;
    reportProgress();
  }
}

phase(args.phase ?? "Review");
await Promise.all(Array.from({ length: args.width }, worker));
return results;
