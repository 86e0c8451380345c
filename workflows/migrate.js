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

const MAX_REPAIRS = 2;
const MAX_REVIEW_CHARACTERS = 32000;
const MAX_REVIEW_CHANGES = 15;

if (!args?.tasks) throw new Error("This workflow is run by `wf-bot migrate`, which finds its tasks.");

const section = (title, text) => (text ? `\n\n${title}:\n${text}` : "");
const goal = `Goal: ${args.goal}${section("Guidance", args.guidance)}`;
const brief = goal + section("Approved examples", args.examples?.join("\n"));
const changeIds = {};
let agentsLeft = args.agents;

function runAgent(role, task, prompt, options) {
  agentsLeft--;
  return agent(prompt, { agentType: role, label: `${role}:${task.label}`, stepId: task.id, ...options });
}

async function askAuthor(task, workingDir, instruction) {
  const prompt = instruction ? `${brief}\n\n${instruction}` : brief;
  const change = await runAgent("author", task, prompt, { workingDir, verify: { widen: true } });
  if (change) changeIds[task.id].push(change.id);
  return change;
}

const askReviewer = (task, changes) => runAgent("reviewer", task, goal, { reviews: changes });

// Send a rejected change back to its author. It stays unapproved if the review fails or the author changes nothing.
async function repair(task, change, verdict) {
  for (let round = 0; round < MAX_REPAIRS && verdict && !verdict.approved; round++) {
    const repaired = await askAuthor(task, change.path, `A reviewer rejected this change: ${verdict.reason}`);
    if (!repaired || repaired.id === change.id) return;
    change = repaired;
    verdict = (await askReviewer(task, [change]))?.[0];
  }
}

async function completeGroup(group) {
  for (const task of group) changeIds[task.id] = task.change ? [task.change.id] : [];
  const [first] = group;
  const changes = first.change ? group.map((task) => task.change) : [await askAuthor(first, first.workingDir, first.instruction)];
  if (!changes[0]) return;
  const label = group.length > 1 ? `${first.label} +${group.length - 1}` : first.label;
  const verdicts = await askReviewer({ ...first, label }, changes);
  await parallel(group.map((task, i) => () => repair(task, changes[i], verdicts?.[i])));
}

const countMaxAgents = (tasks) => 2 + tasks * 2 * MAX_REPAIRS;

// Changes that are ready together share a review request.
function groupTasks(tasks) {
  const groups = [];
  let size = Infinity;
  for (const task of tasks) {
    const length = task.change?.size ?? Infinity;
    const count = (groups.at(-1)?.length ?? 0) + 1;
    size += length;
    if (size > MAX_REVIEW_CHARACTERS || count > MAX_REVIEW_CHANGES || countMaxAgents(count) > args.agents) {
      groups.push([]);
      size = length;
    }
    groups.at(-1).push(task);
  }
  return groups;
}

// A worker finishes a group before it takes the next, so a run that stops early has finished work to show.
// It takes none that might pass the agent cap: the job hands those to the next workflow. Near the cap all
// workers stop together, since the next workflow cannot start until the last of them is done.
const waiting = groupTasks([...args.tasks].sort((a, b) => !a.change - !b.change)).reverse();
let reserved = 0;

async function worker() {
  while (waiting.length) {
    if (countMaxAgents(waiting.at(-1).length) > agentsLeft - reserved) {
      if (agentsLeft < args.agents / 2) waiting.length = 0;
      return;
    }
    const group = waiting.pop();
    reserved += countMaxAgents(group.length);
    try {
      await completeGroup(group);
    } catch (error) {
      if (error.name === "Stopped") return;
      throw error;
    }
    reserved -= countMaxAgents(group.length);
  }
}

phase(args.phase ?? "Migrate");
await Promise.all(Array.from({ length: args.width }, worker));
return changeIds;
