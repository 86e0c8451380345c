export const meta = {
  name: "migrate",
  description: "Authors for the files, a reviewer's verdict on each change, and repairs for what is sent back",
  phases: [{ title: "Migrate", detail: "Authors edit in worktrees; read-only reviewers judge each change" }],
};

// `wf-bot migrate` runs this, several times in a large migration.
//
// args.goal, args.guidance: what to do. args.examples: edits that were approved, and sites rightly left.
// args.width: how many jobs to have under way. args.agents: how many agents may run in all.
// args.progress: how many of the phase's tasks earlier workflows have `done`, and their `total`.
// args.together: the changes depend on each other, so reviewers wait for them all and see them together.
// args.tasks: each has an `id`, a `label`, the `role` of its author, and one of
//   {workingDir, instruction}    a worktree that knows its scope and sites, for an author
//   {change}                     a change that a rule made, which needs only its verdict
// args.shared: each is like a task for an author, and covers the `tasks` with those ids, one file each.
// A task's `firstSite` tells which of the shared author's changes is its own.
// Returns, by task id, the ids of the task's changes in the order made. A task that is missing is given again.

const REPAIRS = 2;

if (!args?.tasks) throw new Error("This workflow is run by `wf-bot migrate`, which finds its tasks.");

const REVIEW_CHARACTERS = args.together ? 96000 : 32000;
const REVIEW_CHANGES = args.together ? 40 : 15;
const section = (title, text) => (text ? `\n\n${title}:\n${text}` : "");
const goal = `Goal: ${args.goal}${section("Guidance", args.guidance)}`;
const brief = goal + section("Approved examples", args.examples?.join("\n"));
const made = {};
const unfinished = new Set();
let agentsLeft = args.agents;
let allChanges = [];

const labelOf = (tasks) => (tasks.length > 1 ? `${tasks[0].label} +${tasks.length - 1}` : tasks[0].label);

async function callAgent(role, tasks, prompt, options) {
  if (agentsLeft === 0) {
    for (const task of tasks) unfinished.add(task.id);
    return null;
  }
  agentsLeft--;
  const label = `${role}:${labelOf(tasks[0].parts ?? tasks)}`;
  return agent(prompt, { agentType: role, label, stepId: tasks[0].id, ...options });
}

function callAuthor(task, workingDir, instruction, verify) {
  made[task.id] ??= [];
  const prompt = instruction ? `${brief}\n\n${instruction}` : brief;
  return callAgent(task.role, [task], prompt, { workingDir, shared: brief, verify: { widen: true, ...verify } });
}

// A draft is a task with its latest change, which has passed the gates and waits for a verdict.
function recordDraft(task, change) {
  (made[task.id] ??= []).push(change.id);
  return { task, change };
}

async function writeAlone(task) {
  const change = task.change ?? (await callAuthor(task, task.workingDir, task.instruction));
  return change ? [recordDraft(task, change)] : [];
}

// One author does several files. Each file that it did not finish then gets an author of its own.
async function writeShared(job) {
  const changes = (await callAuthor(job, job.workingDir, job.instruction, { split: true })) ?? [];
  const tasksOf = (change) => job.parts.filter((task) => change.sites.includes(task.firstSite));
  const drafts = changes.map((change) => recordDraft(tasksOf(change).length > 1 ? job : tasksOf(change)[0], change));
  const done = changes.flatMap(tasksOf);
  const rest = job.parts.filter((task) => !done.includes(task));
  // If it finished none, two files show whether the fault was in one of them, or would be paid for in each.
  if (!drafts.length) drafts.push(...(await writeAlone(rest.shift())));
  if (!drafts.length) drafts.push(...(await writeAlone(rest.pop())));
  if (drafts.length || agentsLeft === 0) return [...drafts, ...(await Promise.all(rest.map(writeAlone))).flat()];
  for (const task of rest) made[task.id] = [];
  return [];
}

function callReviewer(drafts) {
  const reviews = drafts.map((draft) => draft.change);
  const alongside = allChanges.filter((change) => !reviews.some((own) => own.path === change.path));
  const options = alongside.length ? { reviews, alongside } : { reviews };
  return callAgent("reviewer", drafts.map((draft) => draft.task), goal, { shared: goal, ...options });
}

// With no verdict, or no repair that differs, the change stays unapproved. Returns whether it is approved.
async function repair({ task, change }, verdict) {
  for (let round = 0; round < REPAIRS && verdict && !verdict.approved; round++) {
    const repaired = await callAuthor(task, change.path, `A reviewer rejected this change: ${verdict.reason}`);
    if (!repaired || repaired.id === change.id) break;
    change = repaired;
    verdict = (await callReviewer([recordDraft(task, change)]))?.[0];
  }
  return verdict?.approved;
}

async function review(drafts) {
  const verdicts = await callReviewer(drafts);
  await settleAll(drafts, async (draft, i) => {
    if (await repair(draft, verdicts?.[i])) return;
    // One fault must not cost the other files their change.
    const alone = await Promise.all((draft.task.parts ?? []).map(writeAlone));
    await settleAll(packForReview(alone.flat()), review);
  });
}

// Changes that are ready together share a review request.
function packForReview(drafts) {
  const packs = [];
  let size = Infinity;
  for (const draft of drafts) {
    const count = (packs.at(-1)?.length ?? 0) + 1;
    size += draft.change.size;
    if (size > REVIEW_CHARACTERS || count > REVIEW_CHANGES || agentsFor(count) > args.agents) {
      packs.push([]);
      size = draft.change.size;
    }
    packs.at(-1).push(draft);
  }
  return packs;
}

// Waits for every item, so that no agent is left running when one of them finds that the run has stopped.
async function settleAll(items, work) {
  const results = await Promise.allSettled(items.map(work));
  const failure = results.find((result) => result.reason && result.reason.name !== "Stopped");
  if (failure) throw failure.reason;
  const stop = results.find((result) => result.reason);
  if (stop) throw stop.reason;
}

function agentsFor(changes) {
  return 2 + changes * 2 * REPAIRS;
}

// A job is what one worker takes at a time: how to get its drafts, and how many agents to set aside for it.
function listJobs() {
  const byId = new Map(args.tasks.map((task) => [task.id, task]));
  const shared = args.shared
    .filter((job) => (job.tasks.length + 1) * (agentsFor(1) + 1) <= args.agents)
    .map((job) => ({ ...job, parts: job.tasks.map((id) => byId.get(id)) }));
  const sharing = new Set(shared.flatMap((job) => job.tasks));
  const byRule = args.tasks.filter((task) => task.change).map((task) => ({ task, change: task.change }));
  return [
    ...packForReview(byRule).map((pack) => ({
      size: pack.length,
      agents: agentsFor(pack.length),
      write: async () => pack.map(({ task, change }) => recordDraft(task, change)),
    })),
    ...shared.map((job) => ({
      size: job.parts.length,
      agents: agentsFor(1) + job.parts.length,
      write: () => writeShared(job),
    })),
    ...args.tasks
      .filter((task) => !task.change && !sharing.has(task.id))
      .map((task) => ({ size: 1, agents: agentsFor(1), write: () => writeAlone(task) })),
  ];
}

// A worker sees a job through before it takes the next, so a run that stops early has finished work to show.
// It takes none that might pass the agent cap: those go to the next workflow. Near the cap all workers stop
// together, since the next workflow cannot start while a dwindling few go on.
const waiting = listJobs().reverse();
const unreviewed = [];
let reserved = 0;
let { done, total } = args.progress ?? { done: 0, total: args.tasks.length };

// Says how far a large phase is, each time that another tenth of it has ended.
function reportProgress(count) {
  const tenths = () => Math.floor((10 * done) / total);
  const before = tenths();
  done += count;
  if (total >= 10 && done < total && tenths() > before) log(`Progress: ${done} of ${total} files`);
}

async function work() {
  while (waiting.length) {
    if (waiting.at(-1).agents > agentsLeft - reserved) {
      if (agentsLeft < args.agents / 2) waiting.length = 0;
      return;
    }
    const job = waiting.pop();
    reserved += job.agents;
    const drafts = await job.write();
    if (args.together) {
      unreviewed.push(...drafts);
    } else {
      await settleAll(packForReview(drafts), review);
      reserved -= job.agents;
    }
    reportProgress(job.size);
  }
}

phase(args.phase ?? "Migrate");
try {
  await settleAll(Array.from({ length: args.width }), work);
  unreviewed.sort((a, b) => (a.task.label < b.task.label ? -1 : 1));
  allChanges = unreviewed.map((draft) => draft.change);
  await settleAll(packForReview(unreviewed), review);
} catch (error) {
  if (error.name !== "Stopped") throw error;
}
for (const id of unfinished) delete made[id];
return made;
