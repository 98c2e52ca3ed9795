// Keeps the model from publishing a package, and has it ask before a push.

/** @import { Context } from '../../plugins/script/plugin.d.ts' */

export const inject = ['tools', 'systemPrompt'];

/** @param {Context} ctx @param {{ commands?: string[] }} config */
export function apply(ctx, { commands = ['npm publish', 'cargo publish'] }) {
  ctx.systemPrompt.section({ text: 'Releases are made by a person. Do not publish packages.' });

  ctx.tools.guard(({ effect }) => {
    const found = commands.find((command) => effect.kind === 'shell' && effect.command.includes(command));
    if (found) return `\`${found}\` is left to a person`;
  });

  ctx.on('tools/pre-execute', ({ effect }, next) =>
    effect.kind === 'shell' && /\bgit push\b/.test(effect.command)
      ? { kind: 'ask', reason: 'a push can start a release' }
      : next(),
  );
}
