export const meta = {
  name: "ask",
  description: "Turns a request in words into a plan: a saved workflow, a command of wf-bot, or a new workflow",
  phases: [
    { title: "Scout", detail: "One reader finds the work and chooses how to do it" },
    { title: "Draft", detail: "One agent writes the workflow, if none fits" },
  ],
};

// args.request; args.saved: the workflows that may be picked; args.roles; args.formats: {graph, script}.
// args.earlier and args.problems: a plan that did not validate, to be corrected.

if (!args?.request) throw new Error("This workflow is run by `wf-bot ask`.");

const text = (description) => ({ type: "string", description });
const CHOICE = {
  type: "object",
  properties: {
    reason: text("One or two sentences for the user: what you found, and why this way"),
    kind: { type: "string", enum: ["saved", "command", "graph", "script", "none"] },
    name: text("saved: its name. graph or script: a short new name, such as route-validation"),
    args: text("saved, graph or script: the workflow's args, as JSON text. Put the work list here"),
    command: { type: "array", items: { type: "string" }, description: "command: the words after wf-bot" },
    notes: text("graph or script: what its author must know about this repository"),
  },
  required: ["reason", "kind"],
};
const DRAFT = { type: "object", properties: { source: text("The whole file") }, required: ["source"] };

const wrapInTag = (name, body) => `<${name}>\n${body}\n</${name}>`;
const request = wrapInTag("request", args.request);
const describeRefusal = (what) => [wrapInTag("refused", what), `That was refused. Mend all of this:\n${args.problems}`];

function askPlanner() {
  const saved = wrapInTag("saved", args.saved.map((each) => JSON.stringify(each)).join("\n") || "(none)");
  const again = args.earlier ? describeRefusal(JSON.stringify(args.earlier)) : [];
  const options = { agentType: "planner", policy: "read-only", phase: "Scout", label: "scout", schema: CHOICE };
  return agent([request, saved, ...again].join("\n\n"), options);
}

function askDrafter({ kind, name, args: given, notes, source }) {
  const parts = [
    args.formats[kind],
    wrapInTag("roles", args.roles.join("\n")),
    request,
    wrapInTag("scouted", notes || "(no notes)"),
    `Write the ${kind} "${name}". It will be run with these args:\n${given || "(none)"}`,
    ...(source === undefined ? [] : describeRefusal(source)),
  ];
  const options = { agentType: "drafter", policy: "read-only", phase: "Draft", label: "draft", schema: DRAFT };
  return agent(parts.join("\n\n"), options);
}

const plan = args.redraft ? args.earlier : await askPlanner();
if (plan === null || !(plan.kind in args.formats)) return plan;
const drafted = await askDrafter(plan);
return drafted && { ...plan, source: drafted.source };
