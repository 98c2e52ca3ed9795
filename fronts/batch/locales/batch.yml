_version: 2
batch.note:
  en: "Note: %{text}"
  zh: "提示：%{text}"
batch.summary:
  en: "tasks: %{count} (%{verdicts}); finished earlier: %{skipped}; this run: %{cost}"
  zh: "任务：%{count} 个（%{verdicts}）；此前已完成：%{skipped} 个；本次运行：%{cost}"
batch.no_price:
  en: "price unknown"
  zh: "价格未知"
batch.unfinished:
  en: "unfinished: %{count}. The same command goes on with them."
  zh: "未完成：%{count} 个。再次运行同一命令即可继续。"
