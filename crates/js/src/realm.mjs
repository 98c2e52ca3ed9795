// The JavaScript half of a realm: it builds `host`, and turns values and errors into JSON text.

const { parse, stringify } = JSON;
const MAX_FRAMES = 8;
const MAX_MESSAGE = 8192;

/** @typedef {{code: string, message: string, hint?: string}} Fault */

/** Errors that stand for a limit or a value of ours keep their code. */
const OWN_CODES = ["JS_INVALID_OUTPUT", "JS_MEMORY"];

/** @param {Fault} fault */
const errorOf = ({ message, ...rest }) => Object.assign(new Error(message), rest);

/** @type {() => boolean} */
let wasShortOfMemory;

/** With no memory left even for an error, QuickJS throws null. So may a script. @param {any} error */
const isOutOfMemory = (error) =>
  error === null
    ? wasShortOfMemory()
    : error?.name === "InternalError" && /^out of memory|^string too long/.test(error.message);

/** @param {any} error */
const isOverflow = (error) =>
  error instanceof Error && /^(Maximum call stack size exceeded|stack overflow)/.test(error.message);

/** @param {string} _ @param {any} item */
function portable(_, item) {
  // Half of a surrogate pair, as `slice` leaves, is not valid JSON to the host.
  if (typeof item === "string") return /** @type {any} */ (item).toWellFormed();
  // Each of these would silently become `{}`.
  if (item instanceof Promise) throw new TypeError("it holds a promise that was not awaited");
  if (item instanceof Map || item instanceof Set) throw new TypeError("it holds a Map or a Set");
  return item;
}

/** @param {unknown} value */
function encode(value) {
  try {
    return stringify(value, portable);
  } catch (error) {
    if (isOutOfMemory(error)) throw error;
    const message = `the value is not JSON: ${error instanceof Error ? error.message : error}`;
    const hint = "Use plain objects, arrays, strings, numbers, booleans and null, with no cycles.";
    throw errorOf({ code: "JS_INVALID_OUTPUT", message, hint });
  }
}

/** @param {string} json */
function unwrap(json) {
  const { Ok, Err } = parse(json);
  if (Err) throw errorOf(Err);
  return Ok;
}

/** @param {unknown} value @returns {string} */
function show(value) {
  if (typeof value !== "object" || value === null) return String(value);
  if (value instanceof Error || value instanceof RegExp) return String(value);
  /** @type {unknown[]} */
  const path = [];
  return stringify(value, function (_, item) {
    if (typeof item === "bigint" || item instanceof Error) return String(item);
    if (typeof item !== "object" || item === null) return item;
    if (item instanceof Map || item instanceof Set) item = [...item];
    path.length = path.indexOf(this) + 1;
    if (path.includes(item)) return "[Circular]";
    path.push(item);
    return item;
  });
}

/** @param {any} error @returns {Fault} */
function faultOf(error) {
  if (isOutOfMemory(error)) return { code: "JS_MEMORY", message: "" };
  const lines = typeof error?.stack === "string" ? error.stack.split("\n") : [];
  const frames = new Set(lines.filter((/** @type {string} */ line) => /:\d+/.test(line) && !line.includes("jackline:")));
  // On the first line, a column would count the opening that `compile` adds.
  const stack = [...frames].slice(0, MAX_FRAMES).map((frame) => `\n${frame.replace(/:1:\d+/, ":1")}`).join("");
  if (isOverflow(error)) {
    const hint = "Look for a recursion that never ends.";
    return { code: "JS_STACK", message: `the script ran out of stack${stack}`, hint };
  }
  const hint = typeof error?.hint === "string" ? error.hint : undefined;
  if (OWN_CODES.includes(error?.code)) return { code: error.code, message: error.message + stack, hint };
  return { code: "JS_EXCEPTION", message: show(error).slice(0, MAX_MESSAGE) + stack, hint };
}

/**
 * @param {Record<string, (...args: any[]) => any>} natives
 * @param {(host: import("./host.js").Host) => Record<string, Function>} prelude
 */
export default function (natives, prelude) {
  /** @type {Map<number, (json: string) => void>} */
  const waiting = new Map();
  let lastId = 0;
  ({ wasShortOfMemory } = natives);

  const functions = prelude({
    async call(name, ...args) {
      const id = ++lastId;
      unwrap(natives.begin(id, name, encode(args)));
      // Made here, so that its stack shows the caller.
      const error = new Error();
      const { Ok, Err } = parse(await new Promise((resolve) => waiting.set(id, resolve)));
      if (Err) throw Object.assign(error, Err);
      return Ok;
    },
    now: (name, ...args) => unwrap(natives.now(name, encode(args))),
    async load(name, source) {
      const [namespace, evaluated] = natives.load(name, source);
      await evaluated;
      return namespace;
    },
    // The inner block lets the body declare a parameter's name anew.
    compile: (name, parameterNames, body) =>
      natives.evaluate(name, `(async (${parameterNames}) => {{${body}\n}})`),
    format: (...values) => values.map(show).join(" "),
    isExhaustion: (error) => isOutOfMemory(error) || isOverflow(error),
  });

  return {
    /** @param {string} name @param {string} json */
    async invoke(name, json) {
      try {
        return encode({ Ok: await functions[name](...parse(json)) });
      } catch (error) {
        return encode({ Err: faultOf(error) });
      }
    },
    /** @param {number} id @param {string} json */
    settle(id, json) {
      waiting.get(id)?.(json);
      waiting.delete(id);
    },
  };
}
