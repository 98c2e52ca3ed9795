_version: 2
# In an error, the second line is the hint.
task.headline:
  en: "Task %{id} (%{state}): %{goal}"
  zh: "任务 %{id}（%{state}）：%{goal}"
task.state.started:
  en: "started; next gate: implement"
  zh: "已开始；下一关：implement"
task.state.implemented:
  en: "implemented; next gate: verify"
  zh: "已实现；下一关：verify"
task.state.verified:
  en: "verify passed; next gate: complete"
  zh: "已通过验证；下一关：complete"
task.state.complete:
  en: "complete"
  zh: "已完成"
task.state.aborted:
  en: "aborted"
  zh: "已放弃"
task.state.waiting:
  en: "waits for %{ids}"
  zh: "等待任务 %{ids}"
task.by_model:
  en: "%{text} [set by the model]"
  zh: "%{text} [由模型设定]"
task.label.folder:
  en: "folder"
  zh: "目录"
task.label.branch:
  en: "branch"
  zh: "分支"
task.label.scope:
  en: "scope"
  zh: "范围"
task.label.accept:
  en: "accept"
  zh: "验收"
task.label.depends:
  en: "depends on"
  zh: "依赖"
task.label.decision:
  en: "decision"
  zh: "决定"
task.label.blocker:
  en: "blocker"
  zh: "阻碍"
task.no_tasks:
  en: "This project has no tasks."
  zh: "此项目没有任务。"
task.none:
  en: "no task is active\nUse `start` to begin one, or `list` to see them all."
  zh: "没有进行中的任务\n用 `start` 开始一个，或用 `list` 查看全部。"
task.unknown:
  en: "there is no task %{id}\nUse `list` to see them all."
  zh: "任务 %{id} 不存在\n用 `list` 查看全部。"
task.closed:
  en: "task %{id} is closed\nUse `start` to begin another."
  zh: "任务 %{id} 已关闭\n用 `start` 开始新任务。"
task.aborted:
  en: "task %{id} was aborted, so nothing can depend on it\nLeave it out."
  zh: "任务 %{id} 已放弃，不能作为依赖\n请去掉这项依赖。"
task.not_implemented:
  en: "task %{id} has not passed its implement gate: no file has changed since it started\nDo the work first, or `abort` it."
  zh: "任务 %{id} 未通过 implement 关：开始后没有文件改动\n请先完成改动，或用 `abort` 放弃。"
task.not_verified:
  en: "task %{id} has not passed its verify gate\nRun `verify` until it passes."
  zh: "任务 %{id} 未通过 verify 关\n请运行 `verify`，直到通过。"
task.elsewhere:
  en: "the task belongs to %{folder}, not all of which can be seen from here\nVerify it from there."
  zh: "任务属于 %{folder}，在这里看不到它的全部文件\n请到该目录下验证。"
task.stale:
  en: "files have changed since task %{id} was verified\nRun `verify` again."
  zh: "任务 %{id} 验证之后文件又有改动\n请重新运行 `verify`。"
task.amended:
  en: "task %{id} was changed while it was being verified\nRun `verify` again."
  zh: "任务 %{id} 在验证期间被修改\n请重新运行 `verify`。"
task.blocked:
  en: "task %{id} has a blocker: %{text}\nOnce it is dealt with, `remove` it with `update`."
  zh: "任务 %{id} 有阻碍：%{text}\n解决后，用 `update` 的 `remove` 移除它。"
task.no_command:
  en: "`%{text}` has no command\nWrite `command`, or `command :: text that it must print`."
  zh: "`%{text}` 缺少命令\n请写成 `命令` 或 `命令 :: 必须输出的文本`。"
task.no_item:
  en: "the task has no acceptance command or blocker `%{text}`\nGive its exact text, as `status` shows it."
  zh: "任务中没有 `%{text}` 这条验收命令或阻碍\n请按 `status` 显示的原文填写。"
task.bad_text:
  en: "a goal, glob, command or note is empty or longer than %{most} bytes\nGive a short text, and keep the details in a file."
  zh: "目标、通配符、命令或记录为空，或超过 %{most} 字节\n请写简短的文字，把细节放进文件。"
task.too_many:
  en: "that would be more than %{most} of one kind\nClose, merge or remove some."
  zh: "同一类条目不能超过 %{most} 项\n请先关闭、合并或移除一些。"
task.scope_outside:
  en: "the scope `%{glob}` is absolute or leaves the task's folder\nWrite it relative to that folder, without `..`."
  zh: "范围 `%{glob}` 是绝对路径，或超出了任务目录\n请写成相对于该目录的路径，不要用 `..`。"
task.bad_glob:
  en: "%{error}\nWrite a path, or a glob such as `src/**/*.rs`."
  zh: "%{error}\n请写路径，或 `src/**/*.rs` 这样的通配符。"
score.title:
  en: "Score: %{total}"
  zh: "得分：%{total}"
score.partly:
  en: "%{points}/100%{grade}, with %{unknown} points unknown"
  zh: "%{points}/100%{grade}，另有 %{unknown} 分未知"
score.capped:
  en: "  Work that was aborted, fails its verification or does not compile scores %{most} at most."
  zh: "  已放弃、未通过验证或无法编译的工作最多得 %{most} 分。"
score.unknown:
  en: "unknown"
  zh: "未知"
score.unverified:
  en: "it has not been verified"
  zh: "尚未验证"
score.process:
  en: "gates passed: %{gates} of 3; failed verifications: %{retries}; refuted answers: %{refuted}"
  zh: "通过 %{gates}/3 关；验证失败 %{retries} 次；回答被推翻 %{refuted} 次"
score.no_check:
  en: "no check ran"
  zh: "没有运行任何检查"
score.only_acceptance:
  en: "%{checks}; no check of the project's own ran"
  zh: "%{checks}；没有运行项目自身的检查"
score.with_tests:
  en: "%{checks}; tests were added or updated"
  zh: "%{checks}；新增或更新了测试"
score.needs_no_tests:
  en: "%{checks}; no code changed"
  zh: "%{checks}；没有改动代码"
score.without_tests:
  en: "%{checks}; no new test was seen"
  zh: "%{checks}；未见新测试"
score.not_compiling:
  en: "it does not compile: %{errors}"
  zh: "无法编译：%{errors}"
score.not_built:
  en: "no check of the project's own passed"
  zh: "项目自身的检查没有一项通过"
score.built:
  en: "`%{command}` passed, and no syntax error was added"
  zh: "`%{command}` 通过，且未引入语法错误"
score.no_baseline:
  en: "not every change since the start could be seen"
  zh: "无法看到开始以来的全部改动"
score.no_suite:
  en: "no check of the project's own ran"
  zh: "没有运行项目自身的检查"
score.intact:
  en: "no test or check was weakened"
  zh: "没有削弱任何测试或检查"
score.size:
  en: "files changed: %{files}; lines of code: %{lines}"
  zh: "改动 %{files} 个文件、%{lines} 行代码"
score.strayed:
  en: "%{size}; out of scope: %{paths}"
  zh: "%{size}；超出范围：%{paths}"
score.efficiency:
  en: "%{minutes} min; %{counts}"
  zh: "%{minutes} 分钟；%{counts}"
freeze.disabled:
  en: "the row `freeze-guard` is off, so a freeze would do nothing\nSet its `level` to `block`."
  zh: "`freeze-guard` 已关闭，冻结不会生效\n请把它的 `level` 设为 `block`。"
freeze.glob:
  en: "%{path} is a pattern\nName files or folders, or leave out the quotes so that the shell expands it."
  zh: "%{path} 是通配模式\n请给出文件或目录，或去掉引号让 shell 展开。"
freeze.outside:
  en: "%{path} is outside the project %{root}\nRun this in the project that you want to freeze."
  zh: "%{path} 不在项目 %{root} 之内\n请在要冻结的项目中运行此命令。"
freeze.none:
  en: "This project is not frozen."
  zh: "此项目未冻结。"
freeze.some:
  en: "Until `jackline freeze --off`, only these paths may change:"
  zh: "在运行 `jackline freeze --off` 之前，只有以下路径可以改动："
freeze.missing:
  en: "%{path} (does not exist yet)"
  zh: "%{path}（尚不存在）"
quarantine.empty:
  en: "Nothing is in quarantine."
  zh: "隔离区是空的。"
quarantine.notice:
  en: "%{gate} put back %{paths}. To have the change after all: jackline quarantine restore %{id}"
  zh: "%{gate} 已还原 %{paths}。如需取回该改动：jackline quarantine restore %{id}"
quarantine.left:
  en: "%{gate} could not put back %{paths}: it has changed again, or no copy was kept."
  zh: "%{gate} 无法还原 %{paths}：文件又被改动，或没有保留副本。"
quarantine.unknown:
  en: "nothing in quarantine has the number %{id}\nSee `jackline quarantine`."
  zh: "隔离区中没有编号 %{id}\n请查看 `jackline quarantine`。"
quarantine.no_such_file:
  en: "number %{id} holds no such file\nSee `jackline quarantine`."
  zh: "编号 %{id} 中没有这个文件\n请查看 `jackline quarantine`。"
quarantine.restored:
  en: "Restored %{paths}. To go back: jackline quarantine restore %{id}"
  zh: "已恢复 %{paths}。如需撤销：jackline quarantine restore %{id}"
quarantine.deleted:
  en: "%{path} (deleted)"
  zh: "%{path}（已删除）"
status.gates:
  en: "Gates"
  zh: "关卡"
status.block:
  en: "block"
  zh: "拦截"
status.advise:
  en: "advise"
  zh: "提醒"
status.frozen:
  en: "Frozen, except for"
  zh: "已冻结，例外"
status.task:
  en: "Active task"
  zh: "进行中的任务"
status.verdicts:
  en: "Recent verdicts"
  zh: "最近的结论"
status.findings:
  en: "Recent findings"
  zh: "最近的发现"
status.last_run:
  en: "Last run"
  zh: "上次运行"
status.counts:
  en: "tool calls: %{calls}, failed: %{failures}; gates advised: %{advised}, blocked: %{blocked}"
  zh: "工具调用 %{calls} 次，失败 %{failures} 次；关卡提醒 %{advised} 次，拦截 %{blocked} 次"
status.points:
  en: "Time per point"
  zh: "各拦截点耗时"
status.point:
  en: "%{time}  listeners heard: %{calls}; slowest: %{slowest}"
  zh: "%{time}  监听器调用 %{calls} 次；最慢：%{slowest}"
status.skipped:
  en: "Skipped listeners"
  zh: "被跳过的监听器"
status.trend:
  en: "Scores, oldest first"
  zh: "得分（从早到晚）"
