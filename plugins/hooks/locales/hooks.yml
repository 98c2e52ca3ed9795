_version: 2
failure.not_started:
  en: "it did not start: %{cause}"
  zh: "未能启动：%{cause}"
failure.timed_out:
  en: "it was killed after %{ms} ms"
  zh: "运行 %{ms} 毫秒后被终止"
failure.killed:
  en: "it was ended by %{signal}"
  zh: "被 %{signal} 终止"
failure.exited:
  en: "it exited with %{code}"
  zh: "退出码为 %{code}"
failure.exited_saying:
  en: "it exited with %{code}: %{stderr}"
  zh: "退出码为 %{code}：%{stderr}"
failure.unreadable:
  en: "its output is not one JSON object of at most %{mib} MiB"
  zh: "其输出不是一个不超过 %{mib} MiB 的 JSON 对象"
settings.broken:
  en: "cannot read the hooks in %{file}: %{cause}"
  zh: "无法读取 %{file} 中的钩子：%{cause}"
settings.broken_hint:
  en: "Correct that file, or disable the row `%{row}`."
  zh: "请修正该文件，或禁用 `%{row}` 行。"
settings.untrusted:
  en: "The hooks in %{file} are not run, because that file is not trusted as it stands. Read it and run `jackline trust`."
  zh: "%{file} 的当前内容未受信任，其中的钩子不会运行。请阅读后运行 `jackline trust`。"
settings.unused:
  en: "Not run from %{file}: %{what}."
  zh: "%{file} 中不会运行的内容：%{what}。"
settings.event:
  en: "the event %{event}"
  zh: "事件 %{event}"
settings.kind:
  en: "`%{kind}` hooks at %{event}"
  zh: "%{event} 的 `%{kind}` 钩子"
settings.judgment:
  en: "`%{kind}` hooks at PreToolUse, whose calls need approval instead"
  zh: "PreToolUse 的 `%{kind}` 钩子，相应调用改为需要批准"
hook.failed:
  en: "The %{event} hook `%{command}` decided nothing, because %{cause}"
  zh: "%{event} 钩子 `%{command}` 未作出决定：%{cause}"
hook.sandboxed:
  en: "Hooks run in the sandbox. To let your own write a folder, add it to `stateDirs` of the row `%{row}`."
  zh: "钩子在沙箱中运行。要让你自己的钩子写入某个文件夹，请将其加入 `%{row}` 行的 `stateDirs`。"
hook.objected:
  en: "A %{event} hook says: %{reason}"
  zh: "%{event} 钩子提示：%{reason}"
hook.overruled:
  en: "The turn has been sent back as often as it may be, so it ends although a hook objects: %{reason}"
  zh: "本轮被退回的次数已达上限，因此不顾钩子的反对而结束：%{reason}"
hook.updated_input:
  en: "A hook's `updatedInput` is not applied. The call needs approval as it was made."
  zh: "钩子的 `updatedInput` 不会生效。该调用须按原样获得批准。"
hook.may_not_approve:
  en: "The `allow` of the hook `%{command}` was not used. That takes `mayApprove: true` on the row `%{row}`, and a hook that the model cannot rewrite."
  zh: "未采用钩子 `%{command}` 的 `allow`。这需要在 `%{row}` 行设置 `mayApprove: true`，且模型无法改写该钩子。"
hook.put_back:
  en: "A call changed %{file}, which sets hooks. It was put back."
  zh: "一次调用修改了配置钩子的 %{file}，已将其还原。"
forge.missing:
  en: "Forge's gates are off, because `%{program} --version` failed: %{cause}\nInstall Forge, or set `forgeBin` on the row `forge-quality`."
  zh: "Forge 门禁未生效，因为 `%{program} --version` 失败：%{cause}\n请安装 Forge，或在 `forge-quality` 行设置 `forgeBin`。"
forge.welcome:
  en: "Forge's hooks run in this session (%{version}). /forge-status shows what they do."
  zh: "本会话将运行 Forge 的钩子（%{version}）。可用 /forge-status 查看。"
forge.skills:
  en: "~/.agents/skills is empty. For Forge's skills, run: %{program} skills install --global --target agents"
  zh: "~/.agents/skills 为空。如需 Forge 的技能，请运行：%{program} skills install --global --target agents"
forge.lost:
  en: "Forge's %{hook} gave no answer, because %{cause}"
  zh: "Forge 的 %{hook} 未给出结果：%{cause}"
forge.losses:
  en: "%{count} of Forge's runs failed and let the work through unchecked. See /forge-status or set `debug: true`; if they timed out, raise `timeoutMs`."
  zh: "Forge 有 %{count} 次运行失败，相应操作未经检查即被放行。请查看 /forge-status 或设置 `debug: true`；若因超时，请调大 `timeoutMs`。"
status.head:
  en: "Program: %{program}\nProbe: %{probe}\nDispatch: %{dispatch}"
  zh: "程序：%{program}\n探测：%{probe}\n调度：%{dispatch}"
status.not_probed:
  en: "not yet run"
  zh: "尚未运行"
status.probe_ok:
  en: "ok (%{version})"
  zh: "正常（%{version}）"
status.probe_failed:
  en: "failed, because %{cause}"
  zh: "失败：%{cause}"
status.batched:
  en: "batch"
  zh: "批量"
status.one_by_one:
  en: "hook by hook"
  zh: "逐个运行"
status.struck_out:
  en: "hook by hook, since three batches in a row failed"
  zh: "逐个运行，因为批量运行连续失败三次"
status.groups:
  en: "Groups:"
  zh: "钩子组："
status.held:
  en: " (hook by hook for now: its batch timed out)"
  zh: "（批量运行超时，暂时逐个运行）"
status.times:
  en: "Runs, mean and longest:"
  zh: "运行次数、平均耗时、最长耗时："
status.recent:
  en: "Recent runs, newest first:"
  zh: "最近的运行（由新到旧）："
status.blocked:
  en: "blocked by %{hook}"
  zh: "被 %{hook} 拦截"
status.fell_back:
  en: "the batch failed, because %{cause}"
  zh: "批量运行失败：%{cause}"
