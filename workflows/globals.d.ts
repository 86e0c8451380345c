// The globals of a wf-bot workflow script, for editors. docs/reference/scripts.md is the reference.

type Effort = "low" | "medium" | "high" | "xhigh" | "max";

/** One place to change. */
interface Site {
  path: string;
  /** From 1. */
  line: number;
  /** Default: `path:line`. */
  id?: string;
  end_line?: number;
  text?: string;
  symbol?: string;
  shape?: string;
  note?: string;
}

/** An edit that passed the gates and the per-change checks. */
interface Change {
  id: string;
  /** Pass this as `workingDir` to go on from the change. */
  path: string;
  files: string[];
  diff: string;
  summary: string;
  left: { site: string; reason: string }[];
}

interface Verdict {
  /** The change's id. */
  change: string;
  approved: boolean;
  reason: string;
}

interface Verify {
  /** The paths or globs that the agent may change. */
  scope?: string[];
  /** The sites that it must change or explain. */
  sites?: Site[];
  /** Lets it ask for files outside `scope`. */
  widen?: boolean;
  /** Makes a change of each file that has sites. The call resolves to the list of those that passed. */
  split?: boolean;
}

interface AgentOptions {
  /** Shown in progress and in failures. */
  label?: string;
  /** An id of your own, 128 characters at most. */
  stepId?: string;
  /** Opens this phase. In the Helix dialect, holds for this call alone. */
  phase?: string;
  /** A JSON Schema for the result. */
  schema?: object;
  /** `provider:name`, or a name at the run's provider. */
  model?: string;
  effort?: Effort;
  /** A role's name. */
  agentType?: string;
  /** The Helix dialect's name for `agentType`. */
  type?: string;
  /** Gives the agent a worktree of its own. Excludes `workingDir`. */
  isolation?: "worktree";
  /** A linked worktree of this repository, or a change's `path`. */
  workingDir?: string;
  /** How long the agent may show no progress before it is retried. 0 never retries. */
  stallMs?: number;
  /** The start of the prompt that other agents get too. The provider is asked to cache it. */
  shared?: string;
  /** The only tools that it may have. */
  tools?: string[];
  /** Tools that it may not have. Takes `mcp__server` patterns. */
  disallowedTools?: string[];
  /** Makes the result a change. Needs `isolation` or `workingDir`. */
  verify?: Verify;
  /** Makes the agent a read-only reviewer of these changes. */
  reviews?: Pick<Change, "id">[];
  /** With `reviews`: other changes that the reviewer's files also hold. */
  alongside?: Pick<Change, "id">[];
  /** A permission policy's name. */
  policy?: string;
  limits?: { max_turns?: number; max_tokens?: number; max_tool_calls?: number; max_wall_time_ms?: number };
  /** The result waits for a person to accept it. */
  acceptance?: "manual";
  /** Gives the agent a tool with which to wait for a message from a person. */
  askUser?: boolean;
  /** Shows the agent what earlier agents with its `stepId` read, and none of their reasoning. */
  withReads?: boolean;
  /** The name by which a person answers this call. */
  node?: string;
}

/** Runs one agent. A failed one gives null, or in the Helix dialect a string that starts `[agent failed:`. */
declare function agent(prompt: string, options: AgentOptions & { verify: Verify }): Promise<Change | null>;
declare function agent(prompt: string, options: AgentOptions & { reviews: object[] }): Promise<Verdict[] | null>;
declare function agent<T = any>(prompt: string, options: AgentOptions & { schema: object }): Promise<T | null>;
declare function agent(prompt: string, options?: AgentOptions): Promise<string | null>;

/** Runs up to 4,096 thunks at once. One that throws gives null in its slot. */
declare function parallel<T>(thunks: (() => T)[]): Promise<(Awaited<T> | null)[]>;

/** Takes each of up to 4,096 items through the stages, on its own. Null or a throw drops the item. */
declare function pipeline<Item>(
  items: Item[],
  ...stages: ((previous: any, item: Item, index: number) => unknown)[]
): Promise<any[]>;

/** Runs a saved script inside this run. It nests one level. */
declare function workflow(
  saved: string | { scriptPath: string },
  args?: unknown,
  options?: { stepId?: string },
): Promise<any>;

/** Later agents are shown under this title. */
declare function phase(title: string): void;

/** Adds a line to the run's log. */
declare function log(...values: unknown[]): void;

/** What the caller passed, or undefined. */
declare const args: any;

/** In tokens, input and output together. With no cap, `total` is null and `remaining()` is Infinity. */
declare const budget: { readonly total: number | null; spent(): number; remaining(): number };

interface Console {
  log(...values: unknown[]): void;
  info(...values: unknown[]): void;
  warn(...values: unknown[]): void;
  error(...values: unknown[]): void;
  debug(...values: unknown[]): void;
}
declare var console: Console;
