// A dsh plugin that reports dsh's events to `jackline hook`, and carries out its answers.
// `jackline hook install dsh` writes this file, and replaces it.

import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";

/**
 * @typedef {{type: string, text?: string}} Block
 * @typedef {{id: string, role: string, content: Block[], source: {kind: string}}} Message
 * @typedef {{header: {id: string, cwd?: string, parentSession?: string}}} Session
 * @typedef {{session: Session, steer(message: Message): void}} Agent
 * @typedef {{agent?: Agent, name: string, arguments: unknown, callId: string}} Call
 * @typedef {{kind: string, messages?: Message[], additionalContexts?: Message[]}} Decision
 * @typedef {() => Promise<Decision>} Next
 * @typedef {{permissionDecision?: string, permissionDecisionReason?: string, additionalContext?: string}} Specific
 * @typedef {{decision?: string, reason?: string, systemMessage?: string, hookSpecificOutput?: Specific}} Answer
 * @typedef {{on(point: string, listener: (...args: any[]) => unknown): void}} Context
 */

export const name = "jackline-hook";

// With nobody to ask, dsh refuses the call but drops our reason, so it is better denied outright.
const permissionMode = process.argv.includes("headless") ? "dontAsk" : "default";

/**
 * @param {Context} ctx
 * @param {{program: string}} config
 */
export function apply(ctx, config) {
  /** @type {WeakMap<Session, string>} */
  const lastAnswers = new WeakMap();

  /**
   * A child's calls count as its parent's.
   * @param {Agent | undefined} agent
   * @param {string} event
   * @param {object} fields
   * @returns {Promise<Answer>}
   */
  async function consult(agent, event, fields) {
    const { id, cwd = process.cwd(), parentSession } = agent?.session.header ?? {};
    const who = { session_id: parentSession ?? id, agent_id: parentSession && id, permission_mode: permissionMode };
    const answer = await run(config.program, { ...who, cwd, hook_event_name: event, ...fields });
    if (answer.systemMessage) console.error(answer.systemMessage);
    return answer;
  }

  ctx.on("session/event", (/** @type {Session} */ session, /** @type {{type: string, data: {message: Message}}} */ event) => {
    if (event.type === "assistant/message") lastAnswers.set(session, textOf(event.data.message.content));
  });

  ctx.on("agent/pre-step", async (/** @type {{agent: Agent, messages: Message[]}} */ { agent, messages }, /** @type {Next} */ next) => {
    const words = messages.filter((message) => message.source.kind === "user").flatMap((message) => message.content);
    if (words.length === 0 || agent.session.header.parentSession) return next();
    const context = contextOf(await consult(agent, "UserPromptSubmit", { prompt: textOf(words) }));
    const decision = await next();
    return decision.messages ? { ...decision, messages: [...decision.messages, ...context] } : decision;
  });

  ctx.on("tools/pre-execute", async (/** @type {Call} */ call, /** @type {Next} */ next) => {
    const ours = (await consult(call.agent, "PreToolUse", describe(call))).hookSpecificOutput;
    const decision = { kind: ours?.permissionDecision, reason: ours?.permissionDecisionReason };
    if (decision.kind === "deny") return decision;
    const others = await next();
    return decision.kind === "ask" && others.kind !== "deny" ? decision : others;
  });

  ctx.on("tools/post-execute", async (/** @type {Call} */ call, /** @type {{content: Block[]}} */ result, /** @type {Next} */ next) => {
    const answer = await consult(call.agent, "PostToolUse", { ...describe(call), tool_response: textOf(result.content) });
    if (answer.decision === "block") return { kind: "block", feedback: [{ type: "text", text: answer.reason }] };
    const decision = await next();
    return { ...decision, additionalContexts: [...(decision.additionalContexts ?? []), ...contextOf(answer)] };
  });

  ctx.on("agent/turn-stopping", async (/** @type {{agent: Agent}} */ { agent }) => {
    if (agent.session.header.parentSession) return;
    const answer = await consult(agent, "Stop", { last_assistant_message: lastAnswers.get(agent.session) });
    if (answer.decision === "block") agent.steer(news(answer.reason ?? ""));
  });
}

/**
 * @param {string} program
 * @param {object} event
 * @returns {Promise<Answer>}
 */
function run(program, event) {
  return new Promise((resolve, reject) => {
    const child = spawn(program, ["hook", "--host", "dsh"], { stdio: ["pipe", "pipe", "inherit"] });
    let output = "";
    child.stdout.setEncoding("utf8").on("data", (text) => (output += text));
    child.on("error", reject).on("close", () => resolve(JSON.parse(output || "{}")));
    child.stdin.on("error", reject).end(JSON.stringify(event));
  });
}

/** @param {Call} call */
function describe(call) {
  return { tool_name: call.name, tool_input: call.arguments, tool_use_id: call.callId };
}

/** @param {Block[]} blocks */
function textOf(blocks) {
  return blocks.flatMap((block) => (block.type === "text" ? [block.text] : [])).join("\n");
}

/** @param {Answer} answer */
function contextOf(answer) {
  const text = answer.hookSpecificOutput?.additionalContext;
  return text ? [news(text)] : [];
}

/**
 * @param {string} text
 * @returns {Message}
 */
function news(text) {
  return { id: randomUUID(), role: "user", content: [{ type: "text", text }], source: { kind: name } };
}
