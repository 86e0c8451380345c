// The agents: their timeline, their cost and their transcripts.

const TICKS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 86400];
const COST_COLUMNS = [
  ["Requests", (row) => formatNumber(row.requests), ".right"],
  ["Tokens", (row) => formatNumber(row.tokens), ".right"],
  ["Cost", (row) => row.cost, ".right"],
];
const AGENT_COLUMNS = [
  ["#", (agent) => agent.number, ".right.muted"],
  ["State", (agent) => badge(agent.state), ".bare"],
  ["Agent", (agent) => [drawAgentLink(agent.number), agent.error && el("div.error", drawReason(agent.error))], ".wide"],
  ["Phase", (agent) => agent.phase, ".clipped"],
  ["Time", (agent) => agent.took, ".right"],
  ...COST_COLUMNS,
];

function agentsTab(run) {
  const costs = (heading, rows) =>
    table(rows, [
      [heading, (row) => row.name ?? "(none)", ".wide"],
      ["Agents", (row) => row.agents && formatNumber(row.agents), ".right"],
      ...COST_COLUMNS,
    ]);
  const replayed = run.agents.some((agent) => agent.state === "replayed");
  const textOf = (agent) => [agent.label, agent.error, agent.model, agent.took, agent.cost];
  const failed = run.agents.filter((agent) => agent.state === "failed");
  const drawTable = (found) => table(found, AGENT_COLUMNS);
  return [
    countedSection("Agents that failed", failed, drawTable),
    section("Timeline", drawTimeline(run.agents)),
    section(
      "Cost",
      replayed && el("p.muted", "A replayed agent shows what it cost when it ran. It was not paid again."),
      el("div.pair", costs("Phase", run.phases), costs("Model", run.models)),
    ),
    section("Agents", drawWithFilters(run.agents, "agent", ["state", "phase"], textOf, drawTable)),
  ];
}

const drawAgentLink = (number) => button(".link", () => openDialog("agent", number), agents.get(number).label);
const formatPercent = (seconds, span) => `${(100 * seconds) / span}%`;

function drawTimeline(agents) {
  const span = agents.reduce((end, agent) => Math.max(end, agent.start + agent.seconds), 0.1);
  const phases = new Map();
  for (const agent of agents) phases.get(agent.phase)?.push(agent) ?? phases.set(agent.phase, [agent]);
  const row = ([title, members]) => {
    const timed = members.filter((agent) => agent.start !== null);
    const untimed = members.filter((agent) => agent.start === null);
    const replayed = untimed.filter((agent) => agent.state === "replayed").length;
    const about = joinWithDots(counted(members.length, "agent"), replayed && `${formatNumber(replayed)} replayed`);
    const name = el("div", el("strong.clipped", title ?? "Agents"), el("small.muted", about));
    const dots = untimed.length && el("div.dots", untimed.map((agent) => drawAgentButton(".dot", agent)));
    return el("div.phase", name, el("div", dots, drawLanes(timed, span)));
  };
  const timed = agents.some((agent) => agent.start !== null);
  return el("div.panel.timeline", list([...phases], row), timed && el("div.phase", el("div"), drawAxis(span)));
}

/** Draws each agent as a bar in the first free lane, so the lanes show how many ran at once. */
function drawLanes(agents, span) {
  const laneEnds = [];
  const placed = agents.toSorted((a, b) => a.start - b.start).map((agent) => {
    const free = laneEnds.findIndex((end) => end <= agent.start + 0.001);
    const lane = free < 0 ? laneEnds.length : free;
    laneEnds[lane] = agent.start + agent.seconds;
    return [agent, lane];
  });
  const height = Math.max(4, Math.min(22, Math.floor(180 / laneEnds.length)));
  const bars = placed.map(([agent, lane]) => {
    const bar = drawAgentButton(".bar", agent, height >= 18 && agent.seconds > span / 12 && agent.label);
    const box = { left: formatPercent(agent.start, span), width: formatPercent(agent.seconds, span), top: `${lane * height}px` };
    set(bar.style, box, { height: `${height - (height > 8 ? 2 : 1)}px` });
    return bar;
  });
  const lanes = el("div.track", bars);
  lanes.style.height = `${laneEnds.length * height}px`;
  return lanes;
}

/** Draws a button that opens an agent. It is not in the tab order, since the table of agents is. */
function drawAgentButton(selector, agent, label) {
  const title = joinWithDots(agent.label, agent.state, agent.took);
  return set(applyTone(button(selector, () => openDialog("agent", agent.number), label), agent.state), { title, tabIndex: -1 });
}

function drawAxis(span) {
  const step = TICKS.find((each) => span / each <= 7) ?? span / 7;
  const [size, unit] = step >= 3600 ? [3600, "h"] : step >= 60 ? [60, "m"] : [1, "s"];
  const ticks = [];
  for (let at = 0; at < span * 0.95; at += step) {
    ticks.push(el("small", `${+(at / size).toFixed(1)}${unit}`));
    ticks.at(-1).style.left = formatPercent(at, span);
  }
  return el("div.axis", ticks);
}

function agentDialog(agent) {
  const tokens = counted(agent.tokens, "token");
  const linksAs = (role) =>
    run.changes.filter((each) => each[role].includes(agent.number)).map((each) => drawChangeLink(each.number, nameChange(each)));
  const content = [
    el("p.muted", joinWithDots(`Agent ${agent.number}`, agent.phase, agent.model, agent.took, tokens, agent.cached, agent.cost)),
    agent.error && notice("failed", agent.error),
    agent.worktree && el("p", "Worktree: ", el("code", agent.worktree)),
    drawLinks("Wrote", linksAs("authors")),
    drawLinks("Reviewed", linksAs("reviewers")),
    drawTranscript(readEmbeddedJson(`agent-${agent.number}`)),
  ];
  return { title: agent.label, state: agent.state, content };
}

function drawTranscript(said) {
  if (!said && document.readyState === "loading") return el("p.muted", "The page is still loading.");
  if (!said) return el("p.muted", "This page has no transcript of this agent.");
  const { system, tools } = readEmbeddedJson(said.opening);
  const described = (tool) => `${tool.name}: ${tool.description}\n${JSON.stringify(tool.parameters)}`;
  const names = tools.map((tool) => tool.name).join(", ") || "none";
  const step = ({ kind, title, text, failed }) =>
    applyTone(drawCollapsible(title, () => el("pre", text), kind !== "result" || text.length < 1500), failed ? "failed" : kind);
  return el(
    "div.transcript",
    drawCollapsible("System prompt", () => el("pre", system)),
    drawCollapsible(["Tools offered: ", el("span.muted", names)], () => el("pre", tools.map(described).join("\n\n"))),
    said.steps.map(step),
  );
}
