export const meta = {
  name: "groundwork",
  description: "An author and a reviewer for what must be done before a migration's sites",
  phases: [{ title: "First commit", detail: "The first commit, on which every later author builds" }],
};

// `wf-bot migrate` runs this when its plan has groundwork, and again if the result is sent back.
//
// args.goal, args.guidance: what the migration is for. args.groundwork: what to do now.
// args.dependencies: the packages to change. args.closed: files that the user has not opened to authors.
// args.workingDir: the work so far. args.feedback: why that was sent back.
// args.code: the files that the groundwork names.
// args.change: given if the change is already made, and needs only its verdict.
// Returns the id of the change, or null.

if (!args?.workingDir) throw new Error("This workflow is run by `wf-bot migrate`, for a plan's groundwork.");

const section = (title, text) => (text ? `\n\n${title}:\n${text}` : "");
const brief =
  `Goal: ${args.goal}` +
  section("Guidance", args.guidance) +
  "\n\nThis change is only the groundwork, the migration's first commit. Other authors build on it and migrate" +
  " the rest of the code, so it need not reach the goal or pass the checks alone. Lock files are regenerated" +
  " after the review." +
  (args.guidance.includes(args.groundwork) ? "" : section("The groundwork", args.groundwork)) +
  section("Its dependency changes, which are already in the manifests", args.dependencies.join("\n")) +
  section("These files may not be edited, and are left to the maintainers", args.closed.join("\n"));

phase("First commit");
const task =
  `${brief}\n\nDo all of the groundwork and nothing else. If it is already done, edit nothing.` +
  section("The files that it names", args.code);
const change =
  args.change ??
  (await agent(task + section("Your change was sent back", args.feedback), {
    agentType: "author",
    label: "author:first commit",
    workingDir: args.workingDir,
    verify: {},
  }));
if (!change) return null;
await agent(brief, { agentType: "reviewer", label: "reviewer:first commit", reviews: [change] });
return change.id;
