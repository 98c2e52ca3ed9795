_version: 2
review.found:
  en: "A reviewer of the change found: %{findings}"
  zh: "审阅者在改动中发现：%{findings}"
review.failed:
  en: "The change was not reviewed: %{cause}"
  zh: "改动未经审阅：%{cause}"
subagents.title:
  en: "Subagents"
  zh: "子代理"
subagents.counts:
  en: "%{finished} finished, %{unfinished} did not"
  zh: "%{finished} 个已完成，%{unfinished} 个未完成"
subagents.finished:
  en: "finished"
  zh: "已完成"
subagents.unfinished:
  en: "did not finish (%{why})"
  zh: "未完成（%{why}）"
subagents.reply:
  en: "%{chars} characters: %{line}"
  zh: "%{chars} 个字符：%{line}"
