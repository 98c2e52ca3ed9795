// The API of a Jackline plugin. There is no `import`, file, network or process: it acts through tools.
//
// A file exports `apply(ctx, config)`, and perhaps `inject`. Code for `cordis_define` returns them as
// an object. The model's plugins meet only the agent that ran them, and lack what is marked "Files only".

export interface Plugin<Config = Record<string, any>> {
  /** Services that must be there, or the plugin does not load. */
  inject?: ('tools' | 'systemPrompt' | 'agents' | 'logger' | 'timer' | 'commands' | 'jobs' | 'storage')[];
  apply(ctx: Context, config: Config): void | Promise<void>;
}

/** Takes a registration back. Unloading calls those that are left, last first. */
export type Undo = () => unknown;
export type Text = string | { type: 'text'; text: string }[];
type Answer<T> = T | void | Promise<T | void>;

export interface Context {
  tools: {
    register(tool: ToolDefinition): Undo;
    /** Return a reason to deny the call. No approval lifts that. A guard that throws denies. */
    guard(guard: (exec: Execution) => Answer<string>): Undo;
    /** Calls a tool as `agent`, under its policy. The model's plugins can do so only within `execute`. */
    execute(call: { name: string; arguments?: object; agent: Agent }): Promise<ToolResult>;
  };
  systemPrompt: {
    /** Lower orders come first; the default is 1000. From the model's plugin, it arrives as a message. */
    section(section: { name?: string; order?: number; text: string | ((context: { agent: Agent }) => string) }): Undo;
  };
  agents: {
    list(): Agent[];
    get(id: string): Agent | undefined;
    /** Files only. Runs a child to its end. */
    run(parent: Agent, brief: Brief): Promise<Report>;
  };
  /** Files only. */
  commands: {
    register(command: {
      name: string;
      description: string;
      handler(call: Event & { rawInput: string }): Answer<string | { kind: 'success' | 'error'; text?: string }>;
    }): Undo;
  };
  /** Files only. JSON that outlasts the run, kept under the row's id. */
  storage: {
    get(key: string): any;
    set(key: string, value: unknown): void;
    delete(key: string): void;
    keys(): string[];
  };
  /** Files only. */
  jobs: {
    /** Returns an id for `job_output` and `job_kill`. */
    start(job: { label: string; owner: Agent; run(job: Event & { id: string; write(text: string): void }): unknown }): string;
  };

  /** Every listener is heard and the strictest wins, so `allow` only abstains. One that throws asks. */
  on(point: 'tools/pre-execute', listener: (exec: Execution, next: () => Promise<PreDecision>) => Answer<PreDecision>): Undo;
  on(point: 'tools/result', listener: (exec: Execution, result: ToolResult) => unknown): Undo;
  /** Call `agent.steer` to send the turn back. */
  on(point: 'agent/turn-stopping', listener: (event: Event & { turn: number; answer: string }) => unknown): Undo;
  /** Files only. One that throws withholds the result. */
  on(point: 'tools/post-execute', listener: (exec: Execution, result: ToolResult, next: () => Promise<PostDecision>) => Answer<PostDecision>): Undo;
  /** Files only. */
  on(point: 'agent/pre-step', listener: (event: Event & { messages: Message[] }, next: () => Promise<StepDecision>) => Answer<StepDecision>): Undo;
  /** Files only. */
  on(point: 'agent/session-start', listener: (event: Event & { source: 'startup' | 'resume' }) => unknown): Undo;
  /** Files only. */
  on(point: 'agent/session-end', listener: (event: Event) => unknown): Undo;

  /** Runs `start` now, and what it returns on unload. */
  effect(start: () => Answer<Undo>): Undo;
  /** `setTimeout` and `setInterval` work too. An interval ends if its callback throws. */
  timeout(callback: () => unknown, ms: number): Undo;
  interval(callback: () => unknown, ms: number): Undo;
  /** Tells the person, as `console` does. `debug` is dropped. */
  logger: Record<'debug' | 'info' | 'warn' | 'error', (...values: unknown[]) => void>;
}

export interface ToolDefinition {
  name: string;
  description: string;
  /** JSON Schema for an object, or a map such as `{ path: { type: 'string', required: true } }`. */
  parameters?: object;
  /** By default the model reads a string as it is, and any other value as JSON. */
  output?: { schema?: object; render?(args: any, value: any): Text };
  /** The default is ten minutes. */
  timeoutMs?: number;
  execute(args: any, exec: Execution): unknown;
}

/** Calls and children that a function starts with this `agent` are cancelled when it returns. */
export interface Event {
  agent: Agent;
  signal: Signal;
}

export interface Signal {
  readonly aborted: boolean;
  throwIfAborted(): void;
}

export interface Execution extends Event {
  callId: string;
  name: string;
  arguments: Record<string, any>;
  /** What the call would do, whatever its tool is called. `path` is absolute. */
  effect: { kind: 'read' | 'session' | 'unknown' } | { kind: 'write'; path: string } | { kind: 'shell'; command: string };
}

export interface ToolResult {
  isError: boolean;
  code: string | null;
  text: string;
  content: Text;
  /** The tool's typed value, or else its text. */
  value: any;
}

/** What a plugin says to an agent never carries the user's authority. */
export interface Agent {
  id: string;
  cwd: string;
  parentId: string | null;
  /** Enters the next step, whenever that comes. */
  inject(message: Text): void;
  /** The same, and makes sure that there is one. The model's plugins: only in `agent/turn-stopping`. */
  steer(message: Text): void;
  /** Files only. Starts a turn after this one. */
  followup(message: Text): void;
}

export interface Message {
  text: string;
  content: Text;
  isFromUser: boolean;
}

export interface Brief {
  prompt: string;
  label?: string;
  provider?: string;
  model?: string;
  /** The JSON Schema of an object that the child has to answer with. */
  schema?: object;
  isReadOnly?: boolean;
}

export interface Report {
  id: string;
  text: string;
  value: any;
  /** Why it did not finish. */
  trouble: string | null;
}

export type PreDecision = { kind: 'allow' } | { kind: 'ask' | 'deny'; reason?: string };
/** Scripts get `value`. Without one they get `content`, unless that only adds to the text. */
export type PostDecision = ({ kind: 'accept'; content?: Text; value?: unknown } | { kind: 'block'; feedback: Text }) & { additionalContexts?: Text[] };
/** Messages can be added, but not changed or removed. */
export type StepDecision = { kind: 'enter'; messages?: (Message | Text)[] } | { kind: 'reject'; reason?: string };
