// Defines a script's globals. Python talks to the script through the `receive` and `take` functions that this
// returns, which the script cannot reach. Each message is one line of JSON.
(dialects) => {
  "use strict";
  const MAX_LIST = 4096;
  const MAX_LOG_LINES = 100000;
  const MAX_LOG_CHARACTERS = 10000;

  // Saved now, since a script may replace them.
  const { parse, stringify } = JSON;
  const { isArray } = Array;
  const { Error, TypeError, Promise, Date: RealDate, eval: evaluate } = globalThis;
  const stops = new WeakMap();
  const getStopIndex = stops.get.bind(stops);
  const markStop = stops.set.bind(stops);

  const waiting = Object.create(null);
  const compiled = Object.create(null);
  let outbox = "";
  let tickets = 0;
  let logged = 0;
  let total = null;
  let spent = 0;

  function send(kind, ...parts) {
    let line = `["${kind}"`;
    for (let i = 0; i < parts.length; i++) line += `,${stringify(parts[i]) ?? "null"}`;
    outbox += `${line}]\n`;
  }

  function callHost(kind, ...parts) {
    return new Promise((resolve, reject) => {
      const ticket = tickets++;
      send(kind, ticket, ...parts);
      // Made here so that its stack has the line of the call.
      waiting[ticket] = { resolve, reject, error: new Error() };
    });
  }

  function formatValue(value) {
    try {
      const plain = typeof value === "object" && !(value instanceof Error);
      return plain ? (stringify(value) ?? "undefined") : String(value);
    } catch {
      return "[a value that cannot be shown]";
    }
  }

  const getStackTrace = (error) => (typeof error?.stack === "string" ? error.stack : "");
  const getErrorMessage = (error) =>
    typeof error?.message === "string" ? error.message.slice(0, MAX_LOG_CHARACTERS) : "";

  function sendLogLine(kind, text, ...details) {
    if (++logged > MAX_LOG_LINES) {
      if (logged === MAX_LOG_LINES + 1) send("log", `The log is cut at ${MAX_LOG_LINES} lines.`, null);
      return;
    }
    send(kind, text.length > MAX_LOG_CHARACTERS ? `${text.slice(0, MAX_LOG_CHARACTERS)}…` : text, ...details);
  }

  const log = (...values) => sendLogLine("log", values.map(formatValue).join(" "), null);

  function copyAsJson(value, what) {
    if (value === undefined) return undefined;
    let text;
    let reason = "";
    try {
      if (!(value instanceof Map || value instanceof Set)) text = stringify(value);
    } catch (error) {
      reason = ` (${formatValue(error)})`;
    }
    if (text === undefined) throw new TypeError(`${what} is not JSON-serializable${reason}.`);
    return parse(text);
  }

  function requireList(list, what) {
    if (!isArray(list)) throw new TypeError(`${what} must be an array.`);
    if (list.length > MAX_LIST) {
      throw new RangeError(`${what} hold at most ${MAX_LIST} entries, not ${list.length}. Split them into batches.`);
    }
    return [...list];
  }

  function requireFunctions(list, what, advice) {
    const functions = requireList(list, what);
    const index = functions.findIndex((each) => typeof each !== "function");
    if (index >= 0) throw new TypeError(`${what} must be functions, and entry ${index} is not. ${advice}`);
    return functions;
  }

  // An entry's own error becomes null in its slot. A run-level error ends the whole fan-out.
  function fanOut(name, entries, run) {
    const state = { ended: false };
    const slot = async (entry, index) => {
      try {
        return copyAsJson(await run(entry, index, state), "Its result") ?? null;
      } catch (error) {
        if (getStopIndex(error) !== undefined) {
          state.ended = true;
          throw error;
        }
        const line = `${name}() entry ${index} became null: ${formatValue(error)}`;
        sendLogLine("dropped", line, getStackTrace(error), getErrorMessage(error));
        return null;
      }
    };
    return Promise.all(entries.map(slot));
  }

  async function parallel(thunks) {
    const advice = "Write parallel([() => agent(…)]), not parallel([agent(…)]).";
    return fanOut("parallel", requireFunctions(thunks, "The thunks of parallel()", advice), (thunk) => thunk());
  }

  async function pipeline(items, ...stages) {
    requireFunctions(stages, "The stages of pipeline()", "Write pipeline(items, (previous, item, index) => …).");
    return fanOut("pipeline", requireList(items, "The items of pipeline()"), async (item, index, state) => {
      let value = item;
      for (const stage of stages) {
        if (value === null || state.ended) return null;
        value = await stage(value, item, index);
      }
      return value;
    });
  }

  // Refuse functions, symbols and non-finite numbers, which JSON would silently turn into a missing option.
  function checkOptions(options) {
    for (const name in options) {
      const value = options[name];
      const type = typeof value;
      if (type === "function" || type === "symbol" || (type === "number" && !Number.isFinite(value))) {
        throw new TypeError(`agent({${name}}) cannot be ${type === "number" ? value : `a ${type}`}.`);
      }
    }
    return typeof options === "function" ? false : options;
  }

  const makeForbidden = (name) =>
    function () {
      throw new Error(`${name}() is not allowed: a resume must replay the same calls. Pass times and seeds in args.`);
    };
  const NoDate = makeForbidden("Date");
  for (const name of ["now", "parse", "UTC"]) NoDate[name] = makeForbidden(`Date.${name}`);
  RealDate.now = NoDate.now;
  Math.random = makeForbidden("Math.random");
  const removed = ["performance", "WeakRef", "FinalizationRegistry", "SharedArrayBuffer", "Atomics", "queueMicrotask"];
  for (const name of removed) delete globalThis[name];
  // This hook would give a script access to the functions on the stack, including ours.
  delete Error.prepareStackTrace;

  function createGlobals(dialect, args, parent) {
    const scope = { phase: parent?.phase ?? null };
    const dispatch = (prompt, options) => callHost("agent", prompt, checkOptions(options), scope.phase);

    function phase(given) {
      const title = String(given).trim() || "phase";
      if (title !== scope.phase) send("phase", (scope.phase = title));
    }

    async function agent(prompt, options) {
      if (typeof options?.phase === "string" && options.phase.trim()) phase(options.phase);
      return (await dispatch(prompt, options)).value;
    }

    async function workflow(reference, args, options) {
      if (parent) throw new Error("workflow() nests one level: a workflow that another runs cannot call it.");
      const given = copyAsJson(args, "The args of workflow()");
      const { value: script } = await callHost("workflow", reference, options);
      return copyAsJson(await compileBody(script, createGlobals(script.dialect, given, scope))(), "The workflow's result");
    }

    const budget = Object.freeze({
      total,
      spent: () => spent,
      remaining: () => (total === null ? Infinity : Math.max(0, total - spent)),
    });
    const console = { log, info: log, warn: log, error: log, debug: log };
    const globals = { phase, log, agent, parallel, pipeline, workflow, args, budget, console, Date: NoDate };
    return { ...globals, ...dialects[dialect]?.(dispatch, RealDate) };
  }

  // Every script is "<input>" in a stack, so each is given lines of its own. See sources.py.
  const compileBody = ({ offset, code }, globals) => (compiled[offset] ??= evaluate("\n".repeat(offset) + code))(globals);

  async function start({ script, args, budget }) {
    total = budget;
    try {
      const globals = createGlobals(script.dialect, args, null);
      Object.assign(globalThis, globals);
      send("done", copyAsJson(await compileBody(script, globals)(), "The script's result"));
    } catch (error) {
      send("failed", formatValue(error).slice(0, MAX_LOG_CHARACTERS), getStackTrace(error), getStopIndex(error));
    }
  }

  function settle({ ticket, value, failure, rejection, stop }) {
    const { resolve, reject, error } = waiting[ticket];
    delete waiting[ticket];
    if (rejection === null) return resolve({ __proto__: null, value, failure });
    error.message = rejection;
    if (stop !== null) {
      error.name = stop.name;
      markStop(error, stop.index);
    }
    reject(error);
  }

  return {
    receive(line) {
      const message = parse(line);
      spent = message.spent;
      if (message.kind === "start") start(message);
      else settle(message);
    },
    take() {
      const lines = outbox;
      outbox = "";
      return lines;
    },
  };
}
