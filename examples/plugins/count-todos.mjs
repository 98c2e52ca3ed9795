// A tool that counts TODO comments, and a command that recalls the last count.

/** @import { Context } from '../../plugins/script/plugin.d.ts' */

export const inject = ['tools', 'commands', 'storage'];

/** @param {Context} ctx */
export function apply(ctx) {
  ctx.tools.register({
    name: 'count_todos',
    description: 'Count the TODO comments in a folder.',
    parameters: { path: { type: 'string', required: true } },
    output: { render: ({ path }, count) => `TODO comments in ${path}: ${count}` },
    async execute({ path }, { agent }) {
      const found = await ctx.tools.execute({ name: 'grep', arguments: { pattern: 'TODO', path }, agent });
      if (found.isError) throw new Error(found.text);
      ctx.storage.set(agent.cwd, found.value.matches.length);
      return found.value.matches.length;
    },
  });

  ctx.commands.register({
    name: 'todos',
    description: 'Show the last count of TODO comments',
    handler: ({ agent }) => `Last count: ${ctx.storage.get(agent.cwd) ?? 'none'}`,
  });
}
