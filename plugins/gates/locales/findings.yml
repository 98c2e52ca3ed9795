_version: 2
# The model reads the English of these.
assertions.loosened:
  en: "%{path}: %{detail}"
  zh: "%{path}：断言被放宽（%{detail}）"
assertions.removed:
  en: "%{path}: %{detail}"
  zh: "%{path}：测试被删除（%{detail}）"
assertions.skipped:
  en: "%{path}: %{detail}"
  zh: "%{path}：测试被跳过（%{detail}）"
assertions.weakened:
  en: "%{path}: %{detail}"
  zh: "%{path}：测试或检查被削弱（%{detail}）"
compile.fails:
  en: "`%{command}` fails:\n%{errors}"
  zh: "`%{command}` 失败：\n%{errors}"
compile.new_errors:
  en: "`%{command}` has new errors:\n%{errors}"
  zh: "`%{command}` 出现新的错误：\n%{errors}"
doc.broken_anchor:
  en: "broken-anchor: no heading fits `%{link}`"
  zh: "broken-anchor：没有与 `%{link}` 对应的标题"
doc.broken_link:
  en: "broken-link: there is no `%{link}`"
  zh: "broken-link：`%{link}` 不存在"
doc.conflict_marker:
  en: "conflict-marker: a merge was left unresolved"
  zh: "conflict-marker：合并冲突尚未解决"
doc.heading_level:
  en: "heading-level: level %{level} follows level %{last}"
  zh: "heading-level：%{last} 级标题之后直接出现 %{level} 级标题"
doc.lorem_ipsum:
  en: "placeholder: lorem ipsum"
  zh: "placeholder：留有 lorem ipsum 占位文字"
doc.placeholder:
  en: "placeholder: `%{text}` stands for a paragraph"
  zh: "placeholder：整段只有占位文字 `%{text}`"
doc.unclosed_fence:
  en: "unclosed-fence: this code block never ends"
  zh: "unclosed-fence：代码块没有结束"
editorconfig.crlf:
  en: ".editorconfig asks for CRLF line endings"
  zh: ".editorconfig 要求使用 CRLF 换行"
editorconfig.final_newline:
  en: ".editorconfig asks for a final newline"
  zh: ".editorconfig 要求文件以换行结尾"
editorconfig.lf:
  en: ".editorconfig asks for LF line endings"
  zh: ".editorconfig 要求使用 LF 换行"
editorconfig.spaces:
  en: ".editorconfig asks for spaces, not tabs"
  zh: ".editorconfig 要求用空格缩进，不用制表符"
editorconfig.tabs:
  en: ".editorconfig asks for tabs, not spaces"
  zh: ".editorconfig 要求用制表符缩进，不用空格"
editorconfig.trim:
  en: ".editorconfig asks for no trailing spaces"
  zh: ".editorconfig 要求行尾不留空格"
edits.at:
  en: "%{path}:%{line}: %{text}"
  zh: "%{path}:%{line}：%{text}"
edits.guides:
  en: "Conventions for what you edited are in: %{names}"
  zh: "所改文件的编写约定见：%{names}"
edits.no_compile:
  en: "auto-compile has given up on `%{command}` for this session (%{reason}). Set its `command` or `timeoutMs`."
  zh: "auto-compile 在本次会话中不再运行 `%{command}`（%{reason}）。请设置它的 `command` 或 `timeoutMs`。"
edits.untested:
  en: "%{count} source files have changed, with no test changed or run"
  zh: "已改动 %{count} 个源文件，但没有改动或运行任何测试"
freeze.for_user:
  en: "`jackline freeze` is for the user"
  zh: "`jackline freeze` 只能由用户运行"
freeze.frozen:
  en: "the user has frozen %{paths}; only %{open} may change"
  zh: "用户已冻结 %{paths}；只有 %{open} 可以改动"
list.and:
  en: " and "
  zh: "和"
list.lines:
  en: "\n"
  zh: "\n"
list.more:
  en: "and %{count} more"
  zh: "另有 %{count} 项"
list.semicolon:
  en: "; "
  zh: "；"
syntax.error:
  en: "does not parse: %{error}"
  zh: "无法解析：%{error}"
syntax.repeated_key:
  en: "the key `%{name}` is there twice"
  zh: "键 `%{name}` 重复"
task.detached:
  en: "a detached HEAD"
  zh: "分离的 HEAD"
task.drift:
  en: "this commits to %{other}, but task %{id} is on %{own}"
  zh: "这会提交到 %{other}，但任务 %{id} 在 %{own} 上"
task.needed:
  en: "changing %{paths} needs an active task"
  zh: "改动 %{paths} 需要有进行中的任务"
task.out_of_scope:
  en: "the scope of task %{id} (%{globs}) does not include %{paths}"
  zh: "任务 %{id} 的范围（%{globs}）不包含 %{paths}"
trigger.due:
  en: "this work calls for %{skills}"
  zh: "这项工作需要%{skills}"
trigger.file:
  en: "A file that you changed calls for %{skills}"
  zh: "改动的文件需要%{skills}"
trigger.request:
  en: "The request calls for %{skills}"
  zh: "该请求需要%{skills}"
trigger.skill:
  en: "the skill `%{name}`"
  zh: "技能 `%{name}`"
trigger.test:
  en: "A failed test calls for %{skills}"
  zh: "失败的测试需要%{skills}"
workflow.injection:
  en: "puts `%{value}`, which an outsider writes, into a script. Pass it in `env`"
  zh: "把外部人员可填写的 `%{value}` 直接放进了脚本。请通过 `env` 传入"
workflow.job:
  en: "job `%{name}` %{text}"
  zh: "作业 `%{name}` %{text}"
workflow.needs_itself:
  en: "needs itself"
  zh: "依赖自身"
workflow.needs_unknown:
  en: "needs `%{other}`, which is not a job"
  zh: "依赖不存在的作业 `%{other}`"
workflow.no_jobs:
  en: "it has no `jobs`"
  zh: "缺少 `jobs`"
workflow.no_on:
  en: "it has no `on`, so nothing starts it"
  zh: "缺少 `on`，因此不会被触发"
workflow.no_runner:
  en: "has neither `runs-on` nor `uses`"
  zh: "既没有 `runs-on` 也没有 `uses`"
workflow.no_steps:
  en: "has no `steps`"
  zh: "缺少 `steps`"
workflow.not_yaml:
  en: "not YAML: %{error}"
  zh: "不是有效的 YAML：%{error}"
workflow.step_both:
  en: "has a step with both `run` and `uses`"
  zh: "有一个步骤同时包含 `run` 和 `uses`"
workflow.step_neither:
  en: "has a step with neither `run` nor `uses`"
  zh: "有一个步骤既没有 `run` 也没有 `uses`"
workflow.steps_not_list:
  en: "has `steps` that are not a list"
  zh: "的 `steps` 不是列表"
workflow.uses_beside:
  en: "has `uses` beside `runs-on` or `steps`"
  zh: "同时有 `uses` 和 `runs-on` 或 `steps`"
