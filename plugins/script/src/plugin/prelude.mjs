// Builds the `ctx` of plugin.d.ts over the host's messages. The host enforces every limit.

/** @import { Agent, Context, Signal, ToolDefinition } from '../../plugin.d.ts' */
/** @typedef {(input: any, agent: Agent, signal: Signal) => unknown} Handler */

/** @param {import('../../../../crates/js/src/host.d.ts').Host} host */
export default (host) => {
  /** @type {Map<number, Handler>} */
  const handlers = new Map();
  /** @type {Set<() => unknown>} In the order of doing. */
  const undos = new Set();
  /** @type {WeakMap<Agent, object>} How the host knows each agent that the plugin holds. */
  const targets = new WeakMap();
  /** @type {Set<number>} */
  const timers = new Set();
  let lastId = 0;

  /** @param {unknown[]} values */
  const log = (...values) => void host.now('log', { text: host.format(...values) });
  const logger = { debug() {}, log, info: log, warn: log, error: log };

  /** @param {() => unknown} undo */
  function track(undo) {
    const once = () => (undos.delete(once) ? undo() : undefined);
    undos.add(once);
    return once;
  }

  /** @param {object} registration @param {Handler} handler */
  function register(registration, handler) {
    const id = ++lastId;
    host.now('register', { id, registration });
    handlers.set(id, handler);
    return track(() => {
      host.now('unregister', { id });
      handlers.delete(id);
    });
  }

  /** @param {any} described @returns {Agent} */
  function agentOf(described, occasion = 0) {
    const target = { id: described.id, occasion };
    const send = (/** @type {string} */ delivery) => (/** @type {unknown} */ message) =>
      void host.now('send', { agent: target, delivery, text: textOf(message) });
    const agent = { ...described, followup: send('followup'), steer: send('steer'), inject: send('inject') };
    targets.set(agent, target);
    return agent;
  }

  /** @param {Agent} agent */
  function targetOf(agent) {
    const target = targets.get(agent);
    if (!target) throw new TypeError('this needs an agent, such as `exec.agent`');
    return target;
  }

  /** @param {() => unknown} callback @param {number} ms @param {boolean} repeats */
  function startTimer(callback, ms, repeats) {
    const id = ++lastId;
    timers.add(id);
    const tick = async () => {
      await host.call('sleep', { id, ms: Math.min(Math.max(Math.trunc(ms) || 0, 1), 2 ** 31) });
      if (!timers.has(id)) return;
      if (!repeats) timers.delete(id);
      await callback();
      if (timers.has(id)) tick().catch(log);
    };
    tick().catch(log);
    return id;
  }

  /** @param {number} id */
  function clearTimer(id) {
    if (timers.delete(id)) host.now('clearTimer', { id });
  }

  /** @param {boolean} repeats */
  const timer = (repeats) => (/** @type {() => unknown} */ callback, ms = 0) => {
    const id = startTimer(callback, ms, repeats);
    return () => clearTimer(id);
  };

  /** @type {Context} */
  const ctx = {
    logger,
    timeout: timer(false),
    interval: timer(true),
    effect(start) {
      const undo = start();
      return track(async () => (await undo)?.());
    },
    on(/** @type {string} */ point, /** @type {any} */ listener) {
      mustBeFunction(listener, 'a listener');
      const adapt = ADAPTERS[point] ?? watch;
      return register({ kind: 'listener', point }, adapt(listener));
    },
    tools: {
      register(tool) {
        mustBeFunction(tool.execute, '`execute`');
        const { name, description, timeoutMs } = tool;
        const parameters = objectSchema(tool.parameters ?? {});
        return register({ kind: 'tool', name, description, parameters, timeoutMs }, async (call, agent, signal) => {
          const value = (await tool.execute(call.arguments, { ...call, agent, signal })) ?? null;
          return { value, text: tool.output?.render ? textOf(tool.output.render(call.arguments, value)) : plainText(value) };
        });
      },
      guard(guard) {
        mustBeFunction(guard, 'a guard');
        return register({ kind: 'guard' }, async (call, agent, signal) => (await guard({ ...call, agent, signal })) || null);
      },
      async execute({ name, arguments: args = {}, agent }) {
        return withContent(await host.call('callTool', { agent: targetOf(agent), name, arguments: args }));
      },
    },
    systemPrompt: {
      section: ({ order = 1000, text }) =>
        register({ kind: 'section', order }, (_, agent) => String((typeof text === 'function' ? text({ agent }) : text) ?? '')),
    },
    commands: {
      register({ name, description, handler }) {
        mustBeFunction(handler, '`handler`');
        return register({ kind: 'command', name, description }, async (rawInput, agent, signal) => {
          const answer = (await handler({ agent, rawInput, signal })) ?? '';
          if (typeof answer === 'string') return answer;
          if (answer.kind === 'error') throw new Error(answer.text);
          return answer.text ?? '';
        });
      },
    },
    storage: {
      get: (key) => host.now('get', { key }) ?? undefined,
      set: (key, value) => void host.now('set', { key, value }),
      delete: (key) => void host.now('remove', { key }),
      keys: () => host.now('keys', {}),
    },
    jobs: {
      start({ label, owner, run }) {
        mustBeFunction(run, '`run`');
        const id = ++lastId;
        const jobId = host.now('startJob', { id, agent: targetOf(owner), label });
        handlers.set(id, async (_, agent, signal) => {
          handlers.delete(id);
          await run({ id: jobId, agent, signal, write: (text) => void host.now('writeJob', { id, text }) });
        });
        return jobId;
      },
    },
    agents: {
      list: () => host.now('listAgents', {}).map((/** @type {unknown} */ agent) => agentOf(agent)),
      get: (id) => ctx.agents.list().find((agent) => agent.id === id),
      run: async (parent, brief) => host.call('runChild', { agent: targetOf(parent), brief: { label: 'plugin', ...brief } }),
    },
  };

  const harness = {
    defineTool: (/** @type {ToolDefinition} */ tool) => tool,
    registerTool: (/** @type {Context} */ ctx, /** @type {ToolDefinition} */ tool) => ctx.tools.register(tool),
  };

  Object.assign(globalThis, {
    console: logger,
    setTimeout: (/** @type {() => unknown} */ callback, ms = 0) => startTimer(callback, ms, false),
    setInterval: (/** @type {() => unknown} */ callback, ms = 0) => startTimer(callback, ms, true),
    clearTimeout: clearTimer,
    clearInterval: clearTimer,
  });

  return {
    /** @param {{name: string, module?: string, body: string, config: object}} program */
    async apply({ name, module, body, config }) {
      const made = await (module === undefined
        ? (await host.compile(name, ['harness'], body))(harness)
        : host.load(name, module));
      const plugin = made?.apply ? made : made?.default;
      const apply = typeof plugin === 'function' ? plugin : plugin?.apply;
      if (typeof apply !== 'function') {
        const how = module === undefined ? 'return `{ apply(ctx) { … } }`' : 'export `function apply(ctx, config)`';
        throw new TypeError(`${name} must ${how}`);
      }
      const inject = plugin.inject ?? made.inject ?? [];
      if (!Array.isArray(inject)) throw new TypeError('`inject` must be a list of names');
      for (const service of inject) host.now('inject', { service });
      await apply.call(plugin, ctx, config);
    },

    /** @param {number} id @param {number} occasion @param {unknown} agent @param {unknown} input */
    async invoke(id, occasion, agent, input) {
      const signal = {
        get aborted() {
          return host.now('isOver', { occasion });
        },
        throwIfAborted() {
          if (signal.aborted) throw new Error('cancelled');
        },
      };
      const handler = handlers.get(id);
      if (!handler) throw new Error('the plugin has just undone this registration');
      return (await handler(input, agentOf(agent, occasion), signal)) ?? null;
    },

    async dispose() {
      [...timers].forEach(clearTimer);
      for (const undo of [...undos].reverse()) {
        try {
          await undo();
        } catch (error) {
          log(error);
        }
      }
      return null;
    },
  };
};

/** @param {Function} listener @returns {Handler} */
const watch = (listener) => async (event, agent, signal) => void (await listener({ ...event, agent, signal }));

/**
 * From dsh's waterfalls to one listener's own decision: `next()` is only "no objection from me".
 * @type {Record<string, (listener: Function) => Handler>}
 */
const ADAPTERS = {
  'tools/pre-execute': (listener) => (call, agent, signal) =>
    listener({ ...call, agent, signal }, async () => ({ kind: 'allow' })),

  'tools/post-execute': (listener) => async ([call, result], agent, signal) => {
    const next = async () => ({ kind: 'accept' });
    const decision = (await listener({ ...call, agent, signal }, withContent(result), next)) ?? (await next());
    mustBeOneOf(decision, ['accept', 'block']);
    const { value, content = value === undefined ? undefined : plainText(value) } = decision;
    return {
      value,
      text: content === undefined ? null : textOf(content),
      block: decision.kind === 'block' ? textOf(decision.feedback ?? 'blocked by a plugin') : null,
      contexts: (decision.additionalContexts ?? []).map(textOf),
    };
  },

  'tools/result': (listener) => async ([call, result], agent, signal) =>
    void (await listener({ ...call, agent, signal }, withContent(result))),

  'agent/pre-step': (listener) => async (event, agent, signal) => {
    const messages = event.messages.map(withContent);
    const known = new Set(messages);
    const next = async () => ({ kind: 'enter', messages });
    const decision = (await listener({ agent, signal, messages }, next)) ?? (await next());
    mustBeOneOf(decision, ['enter', 'reject']);
    return {
      reject: decision.kind === 'reject' ? String(decision.reason ?? 'rejected by a plugin') : null,
      added: (decision.messages ?? []).filter((/** @type {unknown} */ it) => !known.has(it)).map(textOf),
    };
  },
};

/** @param {any} described */
const withContent = (described) => ({ ...described, content: [{ type: 'text', text: described.text }] });

/** @param {unknown} value */
const plainText = (value) => (typeof value === 'string' ? value : JSON.stringify(value));

/** A string, a list of blocks, or a message that holds one. @param {any} content @returns {string} */
function textOf(content) {
  if (typeof content === 'string') return content;
  if (Array.isArray(content)) return content.map(textOf).join('\n');
  const inner = content?.content ?? content?.text;
  if (inner === undefined) throw new TypeError('expected text');
  return textOf(inner);
}

/** JSON Schema as it is, or from dsh's map of parameters. @param {any} parameters */
function objectSchema(parameters) {
  return valueSchema(parameters.type === 'object' ? parameters : { type: 'object', properties: parameters });
}

/** Moves each `required: true` to its object's list. @param {any} spec @returns {any} */
function valueSchema(spec) {
  if (typeof spec !== 'object' || spec === null) return spec;
  const schema = { ...spec };
  if (typeof schema.required === 'boolean') delete schema.required;
  if (schema.type === 'json') delete schema.type;
  if (schema.items) schema.items = valueSchema(schema.items);
  if (schema.oneOf) schema.oneOf = schema.oneOf.map(valueSchema);
  if (schema.properties) {
    const entries = Object.entries(schema.properties);
    const required = entries.filter(([, it]) => it?.required === true).map(([name]) => name);
    schema.properties = Object.fromEntries(entries.map(([name, it]) => [name, valueSchema(it)]));
    if (required.length > 0) schema.required = [...(schema.required ?? []), ...required];
  }
  return schema;
}

/** @param {unknown} value @param {string} what */
function mustBeFunction(value, what) {
  if (typeof value !== 'function') throw new TypeError(`${what} must be a function`);
}

/** @param {any} decision @param {string[]} kinds */
function mustBeOneOf(decision, kinds) {
  if (!kinds.includes(decision.kind)) throw new TypeError(`a decision's \`kind\` must be ${kinds.join(' or ')}`);
}
