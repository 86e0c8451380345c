export const meta = {
  name: "migrate",
  description: "An author for each unit, a reviewer for each change, and repairs for what is sent back",
  phases: [{ title: "Migrate", detail: "Authors edit in worktrees; read-only reviewers judge each change" }],
};

// `wf-bot migrate` runs this, several times in a large sweep.
//
// args.goal, args.guidance: what to do. args.examples: edits that were approved, and sites rightly left.
// args.width: how many tasks to have under way. args.agents: how many agents may run in all.
// args.tasks: each has an `id`, a `label` and one of
//   {workingDir, instruction}    a worktree that knows its scope and sites, for an author
//   {change}                     a change that a rule made, which needs only its verdict
// Returns, by task id, the ids of the task's changes in the order made. A task that is missing was not begun.

const REPAIRS = 2;
const REVIEW_CHARACTERS = 32000;
const REVIEW_CHANGES = 15;

if (!args?.tasks) throw new Error("This workflow is run by `wf-bot migrate`, which finds its tasks.");

const section = (title, text) => (text ? `\n\n${title}:\n${text}` : "");
const goal = `Goal: ${args.goal}${section("Guidance", args.guidance)}`;
const brief = goal + section("Approved examples", args.examples?.join("\n"));
const made = {};
let room = args.agents;

function dispatch(role, task, prompt, options) {
  room--;
  return agent(prompt, { agentType: role, label: `${role}:${task.label}`, stepId: task.id, ...options });
}

async function write(task, workingDir, instruction) {
  const prompt = instruction ? `${brief}\n\n${instruction}` : brief;
  const change = await dispatch("author", task, prompt, { workingDir, verify: { widen: true } });
  if (change) made[task.id].push(change.id);
  return change;
}

const review = (task, changes) => dispatch("reviewer", task, goal, { reviews: changes });

// With no verdict, or no repair that differs, the change stays unapproved.
async function repair(task, change, verdict) {
  for (let round = 0; round < REPAIRS && verdict && !verdict.approved; round++) {
    const repaired = await write(task, change.path, `A reviewer rejected this change: ${verdict.reason}`);
    if (!repaired || repaired.id === change.id) return;
    change = repaired;
    verdict = (await review(task, [change]))?.[0];
  }
}

async function settle(pack) {
  for (const task of pack) made[task.id] = task.change ? [task.change.id] : [];
  const [first] = pack;
  const changes = first.change ? pack.map((task) => task.change) : [await write(first, first.workingDir, first.instruction)];
  if (!changes[0]) return;
  const label = pack.length > 1 ? `${first.label} +${pack.length - 1}` : first.label;
  const verdicts = await review({ ...first, label }, changes);
  await parallel(pack.map((task, i) => () => repair(task, changes[i], verdicts?.[i])));
}

const mostAgents = (tasks) => 2 + tasks * 2 * REPAIRS;

// Changes that are ready together share a review request.
function packed(tasks) {
  const packs = [];
  let size = Infinity;
  for (const task of tasks) {
    const length = task.change?.size ?? Infinity;
    const count = (packs.at(-1)?.length ?? 0) + 1;
    size += length;
    if (size > REVIEW_CHARACTERS || count > REVIEW_CHANGES || mostAgents(count) > args.agents) {
      packs.push([]);
      size = length;
    }
    packs.at(-1).push(task);
  }
  return packs;
}

// A worker sees a pack through before it takes the next, so a run that stops early has finished work to show.
// It takes none that might pass the agent cap: the job hands those to the next workflow. Near the cap all
// workers stop together, since the next workflow cannot start while a dwindling few go on.
const waiting = packed([...args.tasks].sort((a, b) => !a.change - !b.change)).reverse();
let reserved = 0;

async function worker() {
  while (waiting.length) {
    if (mostAgents(waiting.at(-1).length) > room - reserved) {
      if (room < args.agents / 2) waiting.length = 0;
      return;
    }
    const pack = waiting.pop();
    reserved += mostAgents(pack.length);
    try {
      await settle(pack);
    } catch (error) {
      if (error.name === "Stopped") return;
      throw error;
    }
    reserved -= mostAgents(pack.length);
  }
}

phase(args.phase ?? "Migrate");
await Promise.all(Array.from({ length: args.width }, worker));
return made;
