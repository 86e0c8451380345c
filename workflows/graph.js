export const meta = {
  name: "graph",
  description: "Runs a graph's nodes, each as soon as those that it needs have ended",
};

// args.nodes: [{name, prompt, options, needs, context, forEach, optional, reviews, continues, scopeFrom, writesIn}],
// in dependency order. args.given: the graph's own args. args.inputs: the text that introduces a node's inputs.

if (!args?.nodes) throw new Error("This workflow runs graphs. Give `wf-bot run` the graph's name or file.");

const outputs = new Map([["args", args.given]]);
const changes = new Set();
const ended = new Map();
const writing = new Map();
let stop = null;

// Thrown when a node ends without an output.
// Its state is failed, skipped, waiting, blocked (by one that waits) or stopped.
class NodeHalted {
  constructor(state, reason) {
    Object.assign(this, { state, reason });
  }
}

// Return a field of a value. On a list, that is the flattened list of each item's field.
function selectField(value, key) {
  if (Array.isArray(value)) return value.flatMap((each) => selectField(each, key) ?? []);
  return value === null ? null : Object.hasOwn(Object(value), key) ? value[key] : undefined;
}

function lookUp(reference, item) {
  const [root, ...path] = reference.split(".");
  return path.reduce(selectField, root === "item" ? item : outputs.get(root));
}

function resolveItems({ from, max_items }) {
  // An optional node that gave nothing has no items.
  const items = outputs.get(from.split(".")[0]) === null ? [] : lookUp(from);
  if (!Array.isArray(items)) throw new NodeHalted("failed", `${from} is not a list`);
  if (items.length > max_items) {
    throw new NodeHalted("failed", `${from} has ${items.length} items, and max_items is ${max_items}`);
  }
  return items;
}

function omitPath(value, [key, ...rest]) {
  if (key === undefined || typeof value !== "object" || value === null) return undefined;
  if (Array.isArray(value)) return undefined;
  const others = { ...value, [key]: omitPath(value[key], rest) };
  return Object.values(others).some((each) => each !== undefined) ? others : undefined;
}

// Format the inputs that all of a node's agents get. The list that the node fans out over is left out, and so
// is the rest of an output of which `context` selects a part.
function formatSharedInputs(node) {
  const selected = new Set(node.context.map((reference) => reference.split(".")[0]));
  const [source, ...path] = node.forEach?.from.split(".") ?? [];
  const whole = node.needs
    .filter((name) => !selected.has(name))
    .map((name) => [name, name === source ? omitPath(outputs.get(name), path) : outputs.get(name)]);
  const chosen = node.context.filter((reference) => !/^item(\.|$)/.test(reference));
  return [...whole, ...chosen.map((reference) => [reference, lookUp(reference) ?? null])]
    .filter(([, value]) => value !== undefined)
    .map(([name, value]) => formatInput(node, name, value));
}

function formatInput(node, name, value) {
  // A reviewer gets the diff from the engine, and never the author's own account.
  const shown = (_, each) => (!changes.has(each) ? each : node.reviews.length ? each.id : { ...each, path: undefined });
  const text = typeof value === "string" ? value : JSON.stringify(value, shown);
  return `<input name="${name}">\n${text.replace(/<(?=\/?input\b)/g, "&lt;")}\n</input>`;
}

// Return a short suffix for an agent's label that says which item it has.
function describeItem(item) {
  const name = changes.has(item) ? item.files[0] : (item?.path ?? item?.name ?? item);
  if (typeof name !== "string" || !name.trim()) return "";
  const letters = [...name.trim().replace(/\s+/g, " ")];
  return ` (${letters.slice(0, 60).join("")}${letters.length > 60 ? "…" : ""})`;
}

// Return the options for agent(), or null if there is nothing to do because an optional node gave no change.
function buildOptions(node, suffix, item) {
  const options = { ...node.options, label: node.options.label + suffix + describeItem(item), node: node.name + suffix };
  if (node.reviews.length) {
    options.reviews = node.reviews.flatMap((reference) => lookUp(reference, item)).filter((each) => changes.has(each));
    if (!options.reviews.length) return null;
  }
  if (node.continues && !(options.workingDir = lookUp(node.continues, item)?.path)) return null;
  if (node.scopeFrom) {
    const scope = [...(options.verify.scope ?? []), ...[lookUp(node.scopeFrom, item)].flat()];
    options.verify = { ...options.verify, scope };
  }
  return options;
}

async function callAgent(prompt, options) {
  if (stop) throw new NodeHalted("stopped", stop.message);
  try {
    return await agent(prompt, options);
  } catch (error) {
    if (error.name === "Waiting") throw new NodeHalted("waiting", `${options.node} waits for an answer`);
    if (error.name !== "Stopped") throw new NodeHalted("failed", error.message);
    stop ??= error;
    throw new NodeHalted("stopped", error.message);
  }
}

// Run the agents that write in one folder one at a time. If one waits for a person, those after it are blocked.
function queueWriter(folder, work) {
  const turn = (writing.get(folder) ?? Promise.resolve()).then(work, (halt) => {
    if (halt.state === "failed") return work();
    throw new NodeHalted(halt.state === "waiting" ? "blocked" : halt.state, halt.reason);
  });
  writing.set(folder, turn);
  return turn;
}

async function runItem(node, shared, item, index) {
  const suffix = node.forEach ? `.${index + 1}` : "";
  const options = node.forEach && item === null ? null : buildOptions(node, suffix, item);
  if (!options) return null;
  const parts = node.context.filter((reference) => reference.startsWith("item."));
  const own = node.forEach ? (parts.length ? parts : ["item"]) : [];
  const inputs = [...shared, ...own.map((reference) => formatInput(node, reference, lookUp(reference, item) ?? null))];
  const prompt = [node.prompt.trim(), ...(inputs.length ? [args.inputs, ...inputs] : [])].join("\n\n");
  const value = await (node.writesIn ? queueWriter(node.writesIn, () => callAgent(prompt, options)) : callAgent(prompt, options));
  if (value === null && !node.optional) throw new NodeHalted("failed", `the agent of ${options.node} failed`);
  if (value !== null && options.verify) changes.add(value);
  return value;
}

async function runNode(node) {
  const before = await Promise.all(node.needs.map((name) => ended.get(name)));
  const lost = before.find(({ state }) => state === "failed" || state === "skipped");
  if (lost) throw new NodeHalted("skipped", `it needs ${lost.name}`);
  const open = before.find(({ state }) => state !== "done");
  if (open) throw new NodeHalted(open.state === "stopped" ? "stopped" : "blocked", `it needs ${open.name}`);

  const items = node.forEach ? resolveItems(node.forEach) : [undefined];
  const shared = formatSharedInputs(node);
  // Not parallel(), which takes 4,096 at most and gives up at the first wait.
  const results = await Promise.allSettled(items.map((item, index) => runItem(node, shared, item, index)));
  const halts = results.filter(({ status }) => status === "rejected").map(({ reason }) => reason);
  if (halts.length) throw halts.find(({ state }) => state !== "failed") ?? halts[0];
  const values = results.map(({ value }) => value);
  outputs.set(node.name, node.forEach ? values : values[0]);
}

for (const node of args.nodes) {
  const { name } = node;
  const outcome = runNode(node).then(
    () => ({ name, state: "done", reason: null, output: outputs.get(name) }),
    (halt) => {
      if (!(halt instanceof NodeHalted)) throw halt;
      return { name, ...halt, output: null };
    },
  );
  ended.set(name, outcome);
}
const nodes = await Promise.all(ended.values());
if (stop) throw stop;
return nodes;
